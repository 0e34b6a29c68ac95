// The operating system's memory.
#ifndef MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_
#define MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_

#include "memfit/runtime/allocator.h"

namespace memfit {

// Large blocks are mapped one by one, so freeing one returns its pages whatever malloc would do.
class HostAllocator final : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_HOST_HOST_ALLOCATOR_H_
