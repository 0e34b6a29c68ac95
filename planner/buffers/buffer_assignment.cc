#include "memfit/planner/buffers/buffer_assignment.h"

#include <algorithm>
#include <utility>

namespace memfit {

void BufferAssignment::SetKernel(StepId id, SelectedKernelPtr kernel) {
  Step& step = plan.steps[id];
  const SpaceId space = plan.graph.values[step.outputs[0]].space;
  step.workspaces.clear();
  const Node& node = plan.graph.nodes[step.nodes[0]];
  for (const auto* workspaces : {&node.workspaces, &kernel->choice.workspaces}) {
    for (const auto [bytes, alignment] : *workspaces) {
      step.workspaces.push_back(AddStorage(StorageKind::kArena, space, bytes, alignment));
    }
  }
  step.kernel = kernel->choice.name;
  step.kernel_kind = kernel->choice.kind;
  step.recipe = kernel->choice.recipe;
  step.bodies = kernel->choice.bodies;
  step.request = kernel->request;
  step_info[id].kernel = std::move(kernel);
}

StorageId BufferAssignment::AddStorage(StorageKind kind, SpaceId space, int64_t bytes,
                                       int64_t alignment) {
  return plan.storages.Add(
      {kind, space, bytes, std::max(alignment, plan.graph.spaces[space].alignment)});
}

void BufferAssignment::Compact() {
  aligned.clear();
  IdVector<StepId, Step> steps = std::exchange(plan.steps, {});
  IdVector<StepId, StepInfo> old_notes = std::exchange(step_info, {});
  for (const StepId id : steps.ids()) {
    if (steps[id].nodes.empty()) continue;
    plan.steps.Add(std::move(steps[id]));
    step_info.Add(std::move(old_notes[id]));
  }
  std::vector<StorageId*> uses;
  for (Placement& placement : plan.placements) {
    if (placement.storage) uses.push_back(&placement.storage);
  }
  for (Step& step : plan.steps) {
    for (StorageId& workspace : step.workspaces) uses.push_back(&workspace);
  }
  IdVector<StorageId, Storage> storages = std::exchange(plan.storages, {});
  IdVector<StorageId, StorageId> new_ids(storages.size());
  for (const StorageId* use : uses) new_ids[*use] = *use;
  for (const StorageId id : storages.ids()) {
    if (new_ids[id]) new_ids[id] = plan.storages.Add(std::move(storages[id]));
  }
  for (StorageId* use : uses) *use = new_ids[*use];
}

double BufferAssignment::nanoseconds() const {
  double total = 0;
  for (const StepInfo& note : step_info) total += note.kernel->nanoseconds;
  return total;
}

void TakeStrides(const Plan& plan, std::span<const ValueId> inputs, Call& call) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && plan.placements[inputs[i]].storage)
      call.inputs[i]->strides = plan.placements[inputs[i]].layout.strides;
  }
}

}  // namespace memfit
