#include "memfit/runtime/direct_allocator.h"

#include <algorithm>

#include "memfit/base/status.h"

namespace memfit {

absl::StatusOr<std::byte*> DirectAllocator::Allocate(int64_t bytes, int64_t alignment) {
  const std::lock_guard lock(mutex_);
  const int64_t available = std::max(stats_.limit, stats_.in_use) - stats_.in_use;
  if (bytes > available) return OutOfMemory(bytes, available);
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const data, upstream_->Allocate(bytes, alignment));
  stats_.reserved = stats_.in_use += bytes;
  stats_.peak = std::max(stats_.peak, stats_.in_use);
  return data;
}

void DirectAllocator::Free(std::byte* data, int64_t bytes, int64_t alignment) {
  upstream_->Free(data, bytes, alignment);
  const std::lock_guard lock(mutex_);
  stats_.reserved = stats_.in_use -= bytes;
}

AllocatorStats DirectAllocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void DirectAllocator::set_limit(int64_t limit) {
  const std::lock_guard lock(mutex_);
  stats_.limit = limit;
}

}  // namespace memfit
