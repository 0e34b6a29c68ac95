#include "memfit/planner/buffers/in_place.h"

#include <algorithm>

#include "memfit/planner/analysis/lifetimes.h"

namespace memfit {
namespace {

// Whether the step's output can take over `storage`: the sizes are equal, and every input that the
// step reads from it satisfies LiesInPlace.
bool CanOverwrite(const BufferAssignment& assignment, StepId id, StorageId storage) {
  const Plan& plan = assignment.plan;
  const Step& step = plan.steps[id];
  const Storage &from = plan.storages[storage],
                &to = plan.storages[plan.placements[step.outputs[0]].storage];
  if (from.kind != StorageKind::kArena || assignment.aligned.contains(storage) ||
      from.space != to.space || from.bytes != to.bytes ||
      to.bytes != plan.graph.values[step.outputs[0]].type.bytes()) {
    return false;
  }
  for (int i = 0; i < step.inputs.size(); ++i) {
    const ValueId input = step.inputs[i];
    if (input && plan.placements[input].storage == storage && !LiesInPlace(assignment, id, i))
      return false;
  }
  return true;
}

}  // namespace

bool LiesInPlace(const BufferAssignment& assignment, StepId id, int input) {
  const Plan& plan = assignment.plan;
  const ValueId from = plan.steps[id].inputs[input], to = plan.steps[id].outputs[0];
  const TensorType& type = plan.graph.values[to].type;
  const Layout &a = plan.placements[from].layout, &b = plan.placements[to].layout;
  return std::ranges::count(assignment.step_info[id].kernel->choice.may_overwrite, input) > 0 &&
         plan.graph.values[from].type == type && a.offset == b.offset &&
         SameStrides(type.shape, a.strides, b.strides);
}

void ShareInPlace(BufferAssignment& assignment) {
  Plan& plan = assignment.plan;
  const IdVector<StorageId, Lifetime> lifetimes = Lifetimes(plan);
  // Backwards, so that a sequence of in-place steps all use the last one's storage, which may be a
  // graph output.
  IdVector<StorageId, StorageId> merged_into(plan.storages.size());
  for (const StepId id : plan.steps.ids() | std::views::reverse) {
    const Step& step = plan.steps[id];
    for (const int input : assignment.step_info[id].kernel->choice.may_overwrite) {
      const StorageId storage = plan.placements[step.inputs[input]].storage;
      if (lifetimes[storage].end != id.index() + 1 || !CanOverwrite(assignment, id, storage))
        continue;
      const StorageId result = plan.placements[step.outputs[0]].storage;
      merged_into[storage] = merged_into[result] ? merged_into[result] : result;
      break;
    }
  }
  for (Placement& placement : plan.placements) {
    if (placement.storage && merged_into[placement.storage])
      placement.storage = merged_into[placement.storage];
  }
}

}  // namespace memfit
