#include "memfit/planner/analysis/lifetimes.h"

#include <algorithm>
#include <utility>

#include "memfit/planner/analysis/streams.h"

namespace memfit {
namespace {

// Computes lifetimes in which a use by a step lasts until `end_of(step)`. It does not call
// StoragesOf, because building and sorting a list for each step would slow planning.
IdVector<StorageId, Lifetime> LifetimesUntil(const Plan& plan,
                                             absl::FunctionRef<int32_t(StepId)> end_of) {
  IdVector<StorageId, Lifetime> lifetimes(plan.storages.size());
  IdVector<StorageId, StepId> touched_by(plan.storages.size());
  for (const StepId id : plan.steps.ids()) {
    const auto touch = [&, end = end_of(id)](StorageId storage) {
      if (std::exchange(touched_by[storage], id) == id) return;
      Lifetime& lifetime = lifetimes[storage];
      if (lifetime.touches++ == 0) lifetime.begin = id.index();
      lifetime.end = std::max(lifetime.end, end);
    };
    const Step& step = plan.steps[id];
    std::ranges::for_each(step.workspaces, touch);
    for (const auto* values : {&step.inputs, &step.outputs}) {
      for (const ValueId value : *values) {
        if (value) touch(plan.placements[value].storage);
      }
    }
  }
  return lifetimes;
}

}  // namespace

IdVector<StorageId, Lifetime> Lifetimes(const Plan& plan) {
  return LifetimesUntil(plan, [](StepId step) { return step.index() + 1; });
}

IdVector<StorageId, Lifetime> ArenaLifetimes(const Plan& plan) {
  const IdVector<StepId, int32_t> horizons = ReuseHorizons(plan);
  return LifetimesUntil(plan, [&](StepId step) { return horizons[step]; });
}

MemoryProfile LiveBytes(const Plan& plan, const IdVector<StorageId, Lifetime>& lifetimes,
                        absl::FunctionRef<int64_t(const Storage&)> bytes_of) {
  std::vector<int64_t> changes(plan.steps.size() + 1);
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    const int64_t bytes = bytes_of(storage);
    changes[lifetimes[id].begin] += bytes;
    if (storage.kind != StorageKind::kOutput) changes[lifetimes[id].end] -= bytes;
  }
  changes.pop_back();  // Drops the entry for the storages that end with the last step.
  return MemoryProfile(changes);
}

MemoryProfile LiveBytes(const Plan& plan, std::initializer_list<StorageKind> kinds) {
  return LiveBytes(plan, Lifetimes(plan), [&](const Storage& storage) {
    return std::ranges::count(kinds, storage.kind) > 0 ? storage.bytes : 0;
  });
}

}  // namespace memfit
