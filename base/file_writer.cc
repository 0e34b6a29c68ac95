// Implements the writing functions of file.h. Each file is first written under a temporary name,
// and all are renamed into place once all are complete.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <system_error>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // As in Linux.
constexpr size_t kBytesBetweenStops = 2 << 20;

using Stop = std::function<bool()>;

absl::Status WriteAll(int fd, const FileContents& file, const Stop& stop = {}) {
  for (size_t start = 0; start < file.bytes.size(); start += kBytesBetweenStops) {
    if (stop && stop()) return absl::CancelledError(absl::StrCat(file.path, ": interrupted"));
    const absl::Cord part = file.bytes.Subcord(start, kBytesBetweenStops);
    for (std::string_view chunk : part.Chunks()) {
      while (!chunk.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(fd, chunk.data(), chunk.size()));
        if (count < 0) return LastFileError(file.path);
        chunk.remove_prefix(count);
      }
    }
  }
  return absl::OkStatus();
}

// The open descriptor that a path such as /dev/stdout stands for.
std::optional<int> DescriptorNamed(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  const bool numbered =
      absl::ConsumePrefix(&path, "/dev/fd/") || absl::ConsumePrefix(&path, "/proc/self/fd/");
  int fd = 0;
  return numbered && absl::SimpleAtoi(path, &fd) ? std::optional(fd) : std::nullopt;
}

// Follows symbolic links, even to a file that does not exist yet. Stops at a path that names a
// descriptor.
fs::path FollowLinks(fs::path path) {
  std::error_code error;
  for (int links = 0; links < kMaxLinks && !DescriptorNamed(path.native()); ++links) {
    const fs::path next = fs::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::optional<int> DescriptorOf(const std::string& path) {
  return DescriptorNamed(FollowLinks(path).native());
}

absl::Status WriteStream(const FileContents& file) {
  // Write to the descriptor itself: reopening a file that the shell has redirected to would give it
  // a separate file position.
  if (const std::optional<int> fd = DescriptorOf(file.path)) return WriteAll(*fd, file);
  const int fd = open(file.path.c_str(), O_WRONLY | O_CLOEXEC);
  if (fd < 0) return LastFileError(file.path);
  const absl::Cleanup closer = [fd] { close(fd); };
  return WriteAll(fd, file);
}

// A file's new contents, in a hidden temporary file beside the target. The destructor removes the
// temporary file.
class StagedFile {
 public:
  StagedFile(const FileContents& file, fs::path target, size_t number)
      : file_(file),
        target_(std::move(target)),
        name_(target_.parent_path() /
              absl::StrCat(".memfit-", syscall(SYS_gettid), "-", number, ".tmp")) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { unlink(name_.c_str()); }

  // Where the file system supports O_TMPFILE, the file has no name until it is complete, so that a
  // killed process leaves nothing behind.
  absl::Status Write(const Stop& stop) {
    unlink(name_.c_str());
    int fd = access("/proc/self/fd", X_OK) == 0
                 ? open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)
                 : -1;
    const bool named = fd < 0;
    if (named) fd = open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return LastFileError(file_.path);
    const absl::Cleanup closer = [fd] { close(fd); };
    struct stat old = {};
    replaces_ = stat(target_.c_str(), &old) == 0;
    // This may fail, since only root can give a file to another user.
    if (replaces_) std::ignore = fchown(fd, old.st_uid, old.st_gid);
    if (replaces_ && fchmod(fd, old.st_mode & 0777) != 0) return LastFileError(file_.path);
    MEMFIT_RETURN_IF_ERROR(WriteAll(fd, file_, stop));
    const std::string handle = absl::StrCat("/proc/self/fd/", fd);
    const bool done = fsync(fd) == 0 && (named || linkat(AT_FDCWD, handle.c_str(), AT_FDCWD,
                                                         name_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    return done ? absl::OkStatus() : LastFileError(file_.path);
  }

  // Moves the file into place. Swapping the two names keeps the old file for RollBack, but not
  // every file system supports that.
  absl::Status Commit() {
    committed_ = (replaces_ && Exchange()) || rename(name_.c_str(), target_.c_str()) == 0;
    return committed_ ? absl::OkStatus() : LastFileError(file_.path);
  }

  void RollBack() const {
    if (committed_ && replaces_) Exchange();
    if (committed_ && !replaces_) unlink(target_.c_str());
  }

 private:
  bool Exchange() const {
    return syscall(SYS_renameat2, AT_FDCWD, name_.c_str(), AT_FDCWD, target_.c_str(),
                   RENAME_EXCHANGE) == 0;
  }

  const FileContents& file_;
  fs::path target_, name_;
  bool replaces_ = false, committed_ = false;
};

}  // namespace

absl::StatusOr<std::string> TargetOf(const std::string& path) {
  std::error_code error;
  fs::path target = fs::absolute(FollowLinks(path), error);
  if (!error) target = fs::weakly_canonical(target, error);
  if (error) return absl::ErrnoToStatus(error.value(), path);
  return target.string();
}

bool IsStream(const std::string& path) {
  std::error_code ignored;
  return DescriptorOf(path) || fs::is_other(path, ignored);
}

absl::Status CheckWritable(const std::string& path) {
  MEMFIT_RETURN_IF_ERROR(CheckPath(path));
  if (IsStream(path)) return absl::OkStatus();
  MEMFIT_ASSIGN_OR_RETURN(const fs::path target, TargetOf(path));
  std::error_code ignored;
  if (fs::is_directory(target, ignored)) return absl::ErrnoToStatus(EISDIR, path);
  // A rename would replace even a file that is read-only.
  if (eaccess(target.c_str(), W_OK) != 0 && errno != ENOENT) return LastFileError(path);
  const std::string its_folder = path + ": its folder";
  return eaccess(target.parent_path().c_str(), W_OK) == 0 ? absl::OkStatus()
                                                          : LastFileError(its_folder);
}

absl::Status WriteFiles(std::span<const FileContents> files, const Stop& stop) {
  std::deque<StagedFile> staged_files;
  std::set<fs::path> targets;
  for (const FileContents& file : files) {
    MEMFIT_RETURN_IF_ERROR(CheckWritable(file.path));
    if (IsStream(file.path)) continue;
    MEMFIT_ASSIGN_OR_RETURN(const fs::path target, TargetOf(file.path));
    if (!targets.insert(target).second)
      return Invalid(file.path, ": two outputs cannot be one file");
    staged_files.emplace_back(file, target, staged_files.size());
  }
  for (const FileContents& file : files) {
    if (IsStream(file.path)) MEMFIT_RETURN_IF_ERROR(WriteStream(file));
  }
  for (StagedFile& staged : staged_files) MEMFIT_RETURN_IF_ERROR(staged.Write(stop));
  for (StagedFile& staged : staged_files) {
    if (absl::Status status = staged.Commit(); !status.ok()) {
      for (const StagedFile& each : staged_files) each.RollBack();
      return status;
    }
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, const absl::Cord& contents) {
  const FileContents file{path, contents};
  return WriteFiles({&file, 1});
}

}  // namespace memfit
