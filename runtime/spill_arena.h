// SpillArena, a bump allocator that sizes itself, for work that repeats in cycles and has no plan.
// Scopes (scope.h) allocate from it.
//
// A cycle's requests are placed one after another in one buffer, the plane. A request that does not
// fit spills to a side block from upstream, and the next cycle's plane is sized for all that this
// cycle requested. A cycle that repeats the previous one therefore needs no side blocks.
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

  // A side block is returned upstream at once. Bytes in the plane are reused in the next cycle.
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  // Starts again from the beginning of the plane. Blocks that have not been freed stay valid: later
  // cycles step over them.
  void EndCycle();

  int64_t plane_bytes() const;
  int64_t spilled_bytes() const;  // The bytes of this cycle's side blocks.

 private:
  struct Live {
    int64_t bytes = 0;
    Block holder;  // Keeps its side block or its plane alive. That may be an earlier plane.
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
  } underuse_;  // The latest consecutive cycles that used at most half of wanted_.
  int64_t alignment_ = kDefaultAlignment;
  int64_t cursor_ = 0;
  int64_t used_ = 0;  // The size of plane that this cycle's requests need.
  int64_t spilled_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_SPILL_ARENA_H_
