#include "memfit/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr size_t kChunkBytes = 1 << 16;

absl::Status LastError(const std::string& path) { return absl::ErrnoToStatus(errno, path); }

absl::Status WriteAll(int fd, const std::string& path, const absl::Cord& contents) {
  for (std::string_view chunk : contents.Chunks()) {
    while (!chunk.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(write(fd, chunk.data(), chunk.size()));
      if (count < 0) return LastError(path);
      chunk.remove_prefix(count);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<absl::Cord> ReadFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return LastError(path);
  const absl::Cleanup closer = [fd] { close(fd); };
  struct stat info = {};
  if (fstat(fd, &info) != 0) return LastError(path);
  if (S_ISREG(info.st_mode) && info.st_size > kChunkBytes) {
    const size_t size = info.st_size;
    void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED) return LastError(path);
    return absl::MakeCordFromExternal({static_cast<const char*>(mapped), size},
                                      [mapped, size] { munmap(mapped, size); });
  }
  absl::Cord contents;
  std::string chunk(kChunkBytes, '\0');
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk.data(), chunk.size()))) {
    if (count < 0) return LastError(path);
    contents.Append(std::string_view(chunk.data(), count));
  }
  contents.Flatten();
  return contents;
}

absl::Status WriteFile(const std::string& path, const absl::Cord& contents) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (fd < 0) return LastError(path);
    const absl::Cleanup closer = [fd] { close(fd); };
    return WriteAll(fd, path, contents);
  }
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), path);
  const std::string draft =
      target.parent_path() / absl::StrCat(".memfit-", syscall(SYS_gettid), ".tmp");
  unlink(draft.c_str());
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0) return LastError(path);
  const absl::Cleanup closer = [&] {
    close(fd);
    unlink(draft.c_str());
  };
  if (exists && fchmod(fd, old.st_mode & 0777) != 0) return LastError(path);
  MEMFIT_RETURN_IF_ERROR(WriteAll(fd, path, contents));
  if (fsync(fd) != 0 || rename(draft.c_str(), target.c_str()) != 0) return LastError(path);
  return absl::OkStatus();
}

}  // namespace memfit
