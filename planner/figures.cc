#include "memfit/planner/figures.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "memfit/base/bytes.h"
#include "memfit/planner/lifetimes.h"

namespace memfit {
namespace {

// Bytes that come and go between steps.
class Occupancy {
 public:
  explicit Occupancy(size_t steps) : changes_(steps + 1) {}

  void Hold(int64_t bytes, int32_t begin, int32_t end) {
    changes_[begin] += bytes;
    changes_[end] -= bytes;
  }

  int64_t Peak() const {
    int64_t live = 0, peak = 0;
    for (const int64_t change : changes_) peak = std::max(peak, live += change);
    return peak;
  }

 private:
  std::vector<int64_t> changes_;
};

int64_t BytesWithoutReuse(const Plan& plan) {
  IdVector<SpaceId, int64_t> ends(plan.graph.spaces.size());
  const auto append = [&](const Storage& storage) {
    const int64_t alignment =
        std::max(storage.alignment, plan.graph.spaces[storage.space].alignment);
    ends[storage.space] = AlignUp(ends[storage.space], alignment) + storage.bytes;
  };
  IdVector<StorageId, bool> delivered(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (const ValueId output : step.outputs) {
      const StorageId id = plan.placements[output].storage;
      // Of the results that take turns in an output's storage, one is the output.
      if (plan.storages[id].kind != StorageKind::kOutput || delivered[id])
        append(plan.storages[id]);
      delivered[id] = true;
    }
    for (const StorageId workspace : step.workspaces) append(plan.storages[workspace]);
  }
  return std::accumulate(ends.begin(), ends.end(), int64_t{0});
}

}  // namespace

Figures FiguresOf(const Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = Lifetimes(plan);
  const int32_t steps = plan.steps.size();
  Figures figures{.no_reuse_bytes = BytesWithoutReuse(plan)};
  Occupancy arena(steps), blocks(steps);
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    const Lifetime& lifetime = lifetimes[id];
    switch (storage.kind) {
      case StorageKind::kArena:
        arena.Hold(storage.bytes, lifetime.begin, lifetime.end);
        break;
      case StorageKind::kDynamic:
        blocks.Hold(storage.bytes, lifetime.begin, lifetime.end);
        break;
      case StorageKind::kOutput:
        blocks.Hold(storage.bytes, lifetime.begin, steps);
        break;
      case StorageKind::kConstant:
        figures.weight_bytes += storage.bytes;
        break;
      case StorageKind::kInput:
        break;
    }
  }
  figures.arena_bytes =
      std::accumulate(plan.arena_bytes.begin(), plan.arena_bytes.end(), int64_t{0});
  figures.lower_bound_bytes = arena.Peak();
  figures.working_bytes = figures.arena_bytes + blocks.Peak();
  return figures;
}

}  // namespace memfit
