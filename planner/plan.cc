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

std::vector<const Plan*> WithSubPlans(const Plan& plan) {
  std::vector<const Plan*> plans = {&plan};
  for (size_t i = 0; i < plans.size(); ++i) {
    for (const Step& step : plans[i]->steps) {
      for (const std::shared_ptr<const Plan>& body : step.bodies) plans.push_back(body.get());
    }
  }
  return plans;
}

bool CanBeSubPlan(const Plan& plan) {
  return plan.unplanned.empty() && plan.bounded.empty() && plan.source->states.empty() &&
         plan.graph.spaces.size() == 1 &&
         plan.graph.spaces[SpaceId(0)].kind() == SpaceKind::kHost &&
         std::ranges::count(plan.storages, StorageKind::kDynamic, &Storage::kind) == 0;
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
