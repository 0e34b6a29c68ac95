// HostAllocator, which takes ordinary host memory from the operating system.
#ifndef MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_
#define MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_

#include <atomic>

#include "memfit/runtime/allocator.h"

namespace memfit {

// Each large block has its own mmap, so freeing it always returns its pages to the system. Small
// blocks come from malloc, whose heap is trimmed once many of them have been freed.
class HostAllocator final : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

 private:
  // How far the bytes taken from the heap are below their peak since the last trim.
  std::atomic<int64_t> below_peak_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_
