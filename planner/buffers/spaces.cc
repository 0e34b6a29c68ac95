#include "memfit/planner/buffers/spaces.h"

#include <algorithm>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/graph/opaque.h"
#include "memfit/planner/buffers/offsets.h"

namespace memfit {
namespace {

// If this many selections fail to pack, nothing moves into the space.
constexpr int kAttempts = 12;

struct MovableStorage {
  StorageId id;
  double benefit = 0;
  int64_t alignment = 1;  // What its values need, leaving out its space's alignment.
};

std::vector<MovableStorage> CandidatesIn(const Plan& plan) {
  IdVector<StorageId, MovableStorage> all(plan.storages.size());
  IdVector<StorageId, bool> pinned(plan.storages.size());
  for (const Step& step : plan.steps) {
    const Node& node = plan.graph.nodes[step.nodes[0]];
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const StorageId id = plan.placements[step.outputs[i]].storage;
      const int64_t width = ByteWidth(plan.graph.values[step.outputs[i]].type.dtype);
      all[id] = {id, all[id].benefit + DeclaredBenefit(node, i),
                 std::max({all[id].alignment, width, DeclaredAlignment(node, i)})};
      if (DeclaredBenefit(node, i) == 0) pinned[id] = true;
    }
  }
  std::vector<MovableStorage> candidates;
  std::ranges::copy_if(all, std::back_inserter(candidates), [&](const MovableStorage& each) {
    return each.id && !pinned[each.id] && plan.storages[each.id].kind == StorageKind::kArena;
  });
  return candidates;
}

// Selects the storages for one space that has a capacity.
class SpaceFiller {
 public:
  SpaceFiller(SpaceId space, Plan& plan) : id_(space), plan_(plan) {}

  // Moves storages into the space, and removes them from `candidates`.
  absl::Status Fill(std::vector<MovableStorage>& candidates) {
    std::erase_if(candidates,
                  [&](const MovableStorage& each) { return plan_.storages[each.id].space == id_; });
    int64_t limit = *space_.capacity;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::vector<MovableStorage> chosen = Best(candidates, limit);
      const IdVector<StorageId, Storage> before = plan_.storages;
      for (const auto& [id, benefit, alignment] : chosen) {
        plan_.storages[id].space = id_;
        plan_.storages[id].alignment = std::max(alignment, space_.alignment);
      }
      MEMFIT_ASSIGN_OR_RETURN(const Packing packing,
                              PackInto(space_, ArenaStoragesIn(id_, plan_), plan_, lifetimes_));
      if (chosen.empty() || packing.height <= *space_.capacity) break;
      plan_.storages = before;
      limit = packing.max_load - std::max(packing.height - *space_.capacity,
                                          *space_.capacity >> (kAttempts - attempt));
    }
    std::erase_if(candidates,
                  [&](const MovableStorage& each) { return plan_.storages[each.id].space == id_; });
    return absl::OkStatus();
  }

 private:
  int64_t BytesOf(const Storage& storage) const { return AlignUp(storage.bytes, space_.alignment); }
  int64_t BytesOf(StorageId id) const { return BytesOf(plan_.storages[id]); }

  // Returns the best of the three greedy selections that keep the live bytes within `limit`.
  std::vector<MovableStorage> Best(std::vector<MovableStorage> candidates, int64_t limit) const {
    const MemoryProfile pinned = LiveBytes(plan_, lifetimes_, [&](const Storage& storage) {
      return storage.kind == StorageKind::kArena && storage.space == id_ ? BytesOf(storage) : 0;
    });
    std::vector<MovableStorage> best;
    double most = 0;
    for (const int divisors : {2, 1, 0}) {
      std::ranges::stable_sort(candidates, std::greater(), [&](const MovableStorage& each) {
        const Lifetime& lifetime = lifetimes_[each.id];
        return each.benefit / (divisors > 0 ? BytesOf(each.id) + 1 : 1) /
               (divisors > 1 ? lifetime.end - lifetime.begin : 1);
      });
      MemoryProfile profile = pinned;
      std::vector<MovableStorage> chosen;
      double gain = 0;
      for (const MovableStorage& each : candidates) {
        const Lifetime& lifetime = lifetimes_[each.id];
        if (profile.Peak(lifetime.begin, lifetime.end) + BytesOf(each.id) > limit) continue;
        profile.Add(lifetime.begin, lifetime.end, BytesOf(each.id));
        gain += chosen.emplace_back(each).benefit;
      }
      if (gain > most) std::tie(most, best) = std::tuple(gain, std::move(chosen));
    }
    return best;
  }

  const SpaceId id_;
  Plan& plan_;
  const Space& space_ = plan_.graph.spaces[id_];
  const IdVector<StorageId, Lifetime> lifetimes_ = ArenaLifetimes(plan_);
};

}  // namespace

absl::Status PlaceByBenefit(Plan& plan) {
  if (plan.memory == MemoryMode::kNoReuse) return absl::OkStatus();
  std::vector<MovableStorage> candidates = CandidatesIn(plan);
  if (candidates.empty()) return absl::OkStatus();
  // A movable storage that was declared in a space with a capacity competes for it like any other,
  // so it starts in the first space that has no capacity.
  const auto& spaces = plan.graph.spaces;
  const auto unlimited =
      std::ranges::find_if(spaces, [](const Space& space) { return !space.capacity; });
  for (const MovableStorage& each : candidates) {
    Storage& storage = plan.storages[each.id];
    if (unlimited == spaces.end() || !spaces[storage.space].capacity) continue;
    storage.space = SpaceId(unlimited - spaces.begin());
    storage.alignment = std::max(each.alignment, unlimited->alignment);
  }
  for (const SpaceId space : plan.graph.spaces.ids()) {
    if (plan.graph.spaces[space].capacity)
      MEMFIT_RETURN_IF_ERROR(SpaceFiller(space, plan).Fill(candidates));
  }
  for (const ValueId value : plan.placements.ids()) {
    if (const StorageId id = plan.placements[value].storage)
      plan.graph.values[value].space = plan.storages[id].space;
  }
  return absl::OkStatus();
}

}  // namespace memfit
