#include "memfit/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <span>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr size_t kChunkBytes = 1 << 16;
constexpr size_t kMaxStreamBytes = 1 << 30;
constexpr size_t kFolioBytes = 2 << 20;  // The most of a file that the system maps for one fault.
constexpr size_t kLeastDropped = 512;    // Less is copied out of the file as that is parsed.

// What ReadFile has mapped. There is one for the process, as there is one address space. Dropping
// the pages of any other memory would lose its contents.
class Mappings {
 public:
  static Mappings& All() {
    static absl::NoDestructor<Mappings> all;
    return *all;
  }

  absl::Cord Adopt(char* start, size_t size) {
    const std::lock_guard lock(mutex_);
    sizes_[start] = size;
    return absl::MakeCordFromExternal({start, size}, [this, start, size] {
      const std::lock_guard lock(mutex_);
      sizes_.erase(start);
      Keep({});
      munmap(start, size);
    });
  }

  // Reading a byte brings its neighbours in as well. Those of a small part stay until the next
  // call, since they are most often what is read next.
  void Drop(std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    const auto after = sizes_.upper_bound(bytes.data());
    if (after == sizes_.begin()) return;
    const auto [start, size] = *std::prev(after);
    const size_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(start);
    if (offset >= size) return;
    const size_t begin = offset / kFolioBytes * kFolioBytes;
    const size_t end = (offset + bytes.size() + kFolioBytes - 1) / kFolioBytes * kFolioBytes;
    Keep({start + begin, std::min(end, size) - begin});
    if (bytes.size() >= kFolioBytes) Keep({});
  }

 private:
  void Keep(std::span<char> pages) {
    if (pages.data() == kept_.data() && pages.size() >= kept_.size()) kept_ = {};
    if (!kept_.empty()) madvise(kept_.data(), kept_.size(), MADV_DONTNEED);
    kept_ = pages;
  }

  std::mutex mutex_;
  std::map<char*, size_t, std::less<>> sizes_;
  std::span<char> kept_;
};

}  // namespace

// OutOfRange is kept for plans that do not fit.
absl::Status LastFileError(const std::string& path) {
  absl::Status status = absl::ErrnoToStatus(errno, path);
  return absl::IsOutOfRange(status) ? absl::UnavailableError(status.message()) : std::move(status);
}

absl::Status CheckPath(const std::string& path) {
  if (path.empty()) return Invalid("the name of a file is empty");
  const size_t nul = path.find('\0');
  return nul == std::string::npos ? absl::OkStatus()
                                  : Invalid(path.substr(0, nul), ": the path goes on after a NUL");
}

absl::StatusOr<absl::Cord> ReadFile(const std::string& path) {
  MEMFIT_RETURN_IF_ERROR(CheckPath(path));
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return LastFileError(path);
  const absl::Cleanup closer = [fd] { close(fd); };
  struct stat info = {};
  if (fstat(fd, &info) != 0) return LastFileError(path);
  if (S_ISREG(info.st_mode) && info.st_size > kChunkBytes) {
    const size_t size = info.st_size;
    void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED) return LastFileError(path);
    return Mappings::All().Adopt(static_cast<char*>(mapped), size);
  }
  absl::Cord contents;
  std::string chunk(kChunkBytes, '\0');
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk.data(), chunk.size()))) {
    if (count < 0) return LastFileError(path);
    if (contents.size() + count > kMaxStreamBytes) {
      return Invalid(path, ": it is above the limit of ", FormatBytes(kMaxStreamBytes),
                     " for a pipe or a device; save it as a file");
    }
    contents.Append(std::string_view(chunk.data(), count));
  }
  contents.Flatten();
  return contents;
}

void DropPages(const absl::Cord& bytes) {
  if (bytes.size() < kLeastDropped) return;
  for (const std::string_view chunk : bytes.Chunks()) Mappings::All().Drop(chunk);
}

}  // namespace memfit
