// InputFile, through which graphs and weights are read. A read returns the bytes that the file had
// when it was opened, or else an error.
#ifndef MEMFIT_BASE_INTERNAL_INPUT_FILE_H_
#define MEMFIT_BASE_INTERNAL_INPUT_FILE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/base/fork.h"

namespace memfit {

// The file is read with pread and is never mapped, so truncating it cannot raise SIGBUS. Each read
// is followed by fstat, and fails if the size or the mtime has changed.
//
// A change of the ctime alone is ambiguous. It comes from rename, unlink, link and chmod, which are
// harmless, but also from a rewrite that restores the mtime, as `cp -p` may. So a checksum is kept
// of all that has been read, and after such a change those bytes are read again and compared.
//
// Thread-safe. Every error starts with the path.
class InputFile {
 public:
  struct Part {
    int64_t offset = 0;
    std::span<char> bytes;
  };

  // A small file is read into memory at once. So is a pipe or a device, up to 1 GiB, because it may
  // have no end.
  static absl::StatusOr<std::shared_ptr<InputFile>> Open(const std::string& path);

  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  // The range must lie within size(), here and below.
  absl::Status Read(int64_t offset, std::span<char> bytes) const;
  absl::StatusOr<std::string> ReadString(int64_t offset, int64_t size) const;

  // Takes the checksums of a range, as Read would, without keeping its bytes.
  absl::Status Checksum(int64_t offset, int64_t size) const;

  // Fills part(0) to part(count - 1), which must lie in ranges that Read or Checksum has already
  // covered. Adjacent parts share a system call. Allocates nothing while the ctime stays the same.
  absl::Status ReadParts(int64_t count, absl::FunctionRef<Part(int64_t)> part) const;

 private:
  InputFile(std::string path, int fd) : path_(std::move(path)), fd_(fd) {}

  // These read the contents into memory and close the descriptor.
  absl::Status MoveToMemory();
  absl::Status ReadStream();

  absl::Status ReadUnchecked(Part part) const;
  // The present ctime, or an error if the size or the mtime has changed.
  absl::StatusOr<int64_t> Stat() const;
  absl::Status CompareChecksums() const;
  absl::Status Changed() const;

  const std::string path_;
  int fd_;
  std::string contents_;  // Used only if there is no descriptor.
  int64_t size_ = 0;
  int64_t mtime_ = 0;  // In nanoseconds, like the ctime.
  // The latest ctime at which the contents are known to have been unchanged.
  mutable std::atomic<int64_t> ctime_ = 0;

  mutable ForkSafeMutex mutex_;
  // The checksums, by offset and size. The nodes of a std::map would fragment the heap between
  // large temporaries.
  mutable absl::flat_hash_map<std::pair<int64_t, int64_t>, size_t> checksums_;
};

}  // namespace memfit

#endif  // MEMFIT_BASE_INTERNAL_INPUT_FILE_H_
