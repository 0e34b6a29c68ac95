// Memory that is backed by files, for an arena that is larger than the process may hold.
#ifndef MEMFIT_RUNTIME_HOST_MAPPED_FILE_ALLOCATOR_H_
#define MEMFIT_RUNTIME_HOST_MAPPED_FILE_ALLOCATOR_H_

#include <memory>
#include <string>
#include <utility>

#include "memfit/runtime/allocator.h"

namespace memfit {

// Each block is a new file, named `path` and six random characters, which is unlinked as soon as it
// is open. So no existing file is touched, and nothing is left behind by a crash. Its space is
// reserved at once: a full disk is an error here, and never a signal during a run.
class MappedFileAllocator final : public Allocator {
 public:
  // Fails if no such file can be made.
  static absl::StatusOr<std::shared_ptr<Allocator>> Create(std::string path);

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

 private:
  explicit MappedFileAllocator(std::string path) : path_(std::move(path)) {}

  const std::string path_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_HOST_MAPPED_FILE_ALLOCATOR_H_
