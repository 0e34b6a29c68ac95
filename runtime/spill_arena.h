// An arena for work that repeats in cycles and has no plan.
//
// A cycle's requests are laid one after another in a plane. What does not fit spills to side blocks
// from upstream, and the next cycle's plane is sized from all that this one asked for. So a cycle
// that repeats the last one asks upstream for nothing.
#ifndef MEMFIT_RUNTIME_SPILL_ARENA_H_
#define MEMFIT_RUNTIME_SPILL_ARENA_H_

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "memfit/base/fork.h"
#include "memfit/runtime/allocator.h"
#include "memfit/runtime/block.h"

namespace memfit {

class SpillArena final : public Allocator {
 public:
  // The first plane has `bytes`, and is allocated with the first request.
  explicit SpillArena(std::shared_ptr<Allocator> upstream, int64_t bytes = 0)
      : upstream_(std::move(upstream)), wanted_(bytes) {}

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;

  // A side block goes upstream at once. Bytes of the plane come back with the next cycle.
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  // Starts again from the beginning of the plane. Blocks that have not been freed stay valid: later
  // cycles step over them.
  void EndCycle();

  int64_t plane_bytes() const;
  int64_t spilled_bytes() const;  // In this cycle.

 private:
  struct Live {
    int64_t bytes = 0;
    Block holder;  // Its side block, or the plane that it lies in, which may be an earlier one.
  };

  void StartCycle();
  std::byte* Bump(int64_t bytes, int64_t alignment);
  bool ShouldReplacePlane() const;

  const std::shared_ptr<Allocator> upstream_;
  mutable ForkSafeMutex mutex_;
  Block plane_;
  std::map<std::byte*, Live> live_;
  int64_t wanted_;  // The most that a recent cycle has used.
  struct {
    int cycles = 0;
    int64_t most_used = 0;
  } lean_;  // The latest cycles in a row that used at most half of that.
  int64_t alignment_ = kDefaultAlignment;
  int64_t cursor_ = 0;
  int64_t used_ = 0;  // What this cycle would have filled of an endless plane.
  int64_t spilled_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_SPILL_ARENA_H_
