// DirectAllocator, the bottom of each allocator stack (see context.h). It adds statistics and a
// memory limit to any allocator.
#ifndef MEMFIT_RUNTIME_DIRECT_ALLOCATOR_H_
#define MEMFIT_RUNTIME_DIRECT_ALLOCATOR_H_

#include <memory>
#include <mutex>
#include <utility>

#include "memfit/base/fork.h"
#include "memfit/runtime/allocator.h"

namespace memfit {

// Passes each request upstream at once, and caches nothing.
class DirectAllocator final : public Allocator {
 public:
  explicit DirectAllocator(std::shared_ptr<Allocator> upstream, int64_t limit = kNoLimit)
      : upstream_(std::move(upstream)), stats_{.limit = limit} {}

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;
  void MarkScratch(std::byte* data) override { upstream_->MarkScratch(data); }

  AllocatorStats stats() const;

  // The new limit applies to later requests. Blocks in use are unaffected.
  void set_limit(int64_t limit);

 private:
  const std::shared_ptr<Allocator> upstream_;
  mutable ForkSafeMutex mutex_;
  AllocatorStats stats_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_DIRECT_ALLOCATOR_H_
