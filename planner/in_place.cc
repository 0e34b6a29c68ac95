#include "memfit/planner/in_place.h"

#include <algorithm>

#include "memfit/planner/lifetimes.h"

namespace memfit {
namespace {

// Whether the step reads `storage` only where, and as, it is about to write it.
bool CanOverwrite(const Plan& plan, const Step& step, const std::vector<int>& tolerated,
                  StorageId storage) {
  const TensorType& type = plan.graph.values[step.outputs[0]].type;
  const Placement& result = plan.placements[step.outputs[0]];
  const Storage &from = plan.storages[storage], &to = plan.storages[result.storage];
  if (from.kind != StorageKind::kArena || from.space != to.space || from.bytes != to.bytes)
    return false;
  for (int i = 0; i < step.inputs.size(); ++i) {
    const ValueId input = step.inputs[i];
    if (!input || plan.placements[input].storage != storage) continue;
    const Layout& layout = plan.placements[input].layout;
    if (std::ranges::count(tolerated, i) == 0 || plan.graph.values[input].type != type ||
        layout.offset != 0 || !SameStrides(type.shape, layout.strides, result.layout.strides)) {
      return false;
    }
  }
  return true;
}

// Keeps only the storages that have no successor, and points everything at those.
void Merge(const IdVector<StorageId, StorageId>& successors, Plan& plan) {
  IdVector<StorageId, Storage> storages;
  IdVector<StorageId, StorageId> new_ids(successors.size());
  for (const StorageId id : successors.ids()) {
    if (!successors[id]) new_ids[id] = storages.Add(std::move(plan.storages[id]));
  }
  // A result's storage is newer than its input's.
  for (const StorageId id : successors.ids() | std::views::reverse) {
    if (successors[id]) new_ids[id] = new_ids[successors[id]];
  }
  plan.storages = std::move(storages);
  for (Placement& placement : plan.placements) {
    if (placement.storage) placement.storage = new_ids[placement.storage];
  }
  for (Step& step : plan.steps) {
    for (StorageId& workspace : step.workspaces) workspace = new_ids[workspace];
  }
}

}  // namespace

void ShareInPlace(const Overwritable& overwritable, Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = Lifetimes(plan);
  IdVector<StorageId, StorageId> successors(plan.storages.size());
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    for (const int input : overwritable[id]) {
      const StorageId storage = plan.placements[step.inputs[input]].storage;
      if (lifetimes[storage].end == id.index() + 1 &&
          CanOverwrite(plan, step, overwritable[id], storage)) {
        successors[storage] = plan.placements[step.outputs[0]].storage;
        break;
      }
    }
  }
  Merge(successors, plan);
}

}  // namespace memfit
