// The operating system's memory.
#ifndef MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_
#define MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_

#include <atomic>

#include "memfit/runtime/allocator.h"

namespace memfit {

// Large blocks are mapped one by one, so freeing one returns its pages whatever malloc would do.
// Small ones come from the heap, which is trimmed once many of them have been freed.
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
