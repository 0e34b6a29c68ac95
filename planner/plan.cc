#include "memfit/planner/plan.h"

#include <algorithm>

namespace memfit {

std::vector<StorageId> StoragesOf(const Plan& plan, const Step& step) {
  std::vector<StorageId> storages;
  storages.reserve(step.workspaces.size() + step.inputs.size() + step.outputs.size());
  storages = step.workspaces;
  for (const auto* values : {&step.inputs, &step.outputs}) {
    for (const ValueId value : *values) {
      if (value) storages.push_back(plan.placements[value].storage);
    }
  }
  std::ranges::sort(storages);
  storages.erase(std::ranges::unique(storages).begin(), storages.end());
  return storages;
}

int64_t ArenaAlignment(const Plan& plan, SpaceId space) {
  int64_t alignment = plan.graph.spaces[space].alignment;
  for (const Storage& storage : plan.storages) {
    if (storage.kind == StorageKind::kArena && storage.space == space) {
      alignment = std::max(alignment, storage.alignment);
    }
  }
  return alignment;
}

}  // namespace memfit
