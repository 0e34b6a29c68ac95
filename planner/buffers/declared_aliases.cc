#include "memfit/planner/buffers/declared_aliases.h"

#include <algorithm>
#include <ranges>

#include "memfit/graph/opaque.h"

namespace memfit {
namespace {

// Returns which storages PlaceByBenefit could move to another space. Merging a movable storage with
// a pinned one would pin it.
IdVector<StorageId, bool> MovableStorages(const Plan& plan) {
  int64_t most = -1;
  for (const Space& space : plan.graph.spaces) most = std::max(most, space.capacity.value_or(-1));
  IdVector<StorageId, bool> movable(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const StorageId id = plan.placements[step.outputs[i]].storage;
      movable[id] = DeclaredBenefit(plan.graph.nodes[step.nodes[0]], i) > 0 &&
                    plan.storages[id].bytes <= most;
    }
  }
  return movable;
}

void TryAlias(AliasAnalysis& analysis, StepId id, Alias alias, const std::vector<Alias>& allowed,
              const IdVector<StorageId, bool>& movable) {
  const Plan& plan = analysis.assignment().plan;
  const Step& step = plan.steps[id];
  const StorageId from = plan.placements[step.inputs[alias.input]].storage;
  const StorageId into = plan.placements[step.outputs[alias.output]].storage;
  // An output whose storage is live before this step has already been merged with another input.
  if (movable[from] != movable[into] || analysis.lifetime(from).end != id.index() + 1 ||
      analysis.lifetime(into).begin != id.index() ||
      plan.placements[step.outputs[alias.output]].layout.offset != 0 ||
      !analysis.CanMerge(from, into)) {
    return;
  }
  for (int i = 0; i < step.inputs.size(); ++i) {
    if (!step.inputs[i] || plan.placements[step.inputs[i]].storage != from) continue;
    if (std::ranges::count(allowed, Alias{alias.output, i}) == 0 ||
        plan.placements[step.inputs[i]].layout.offset != 0)
      return;
  }
  const auto is_taken = [&](ValueId output) { return plan.placements[output].storage == from; };
  if (std::ranges::any_of(step.outputs, is_taken)) return;
  const auto [apart, merged] = analysis.PeaksIfMerged(from, into);
  if (merged <= apart) analysis.Merge(from, into);
}

}  // namespace

void ShareDeclared(AliasAnalysis& analysis) {
  const Plan& plan = analysis.assignment().plan;
  const IdVector<StorageId, bool> movable = MovableStorages(plan);
  // Backwards, so that a sequence of aliases that ends in a graph output can all use its storage.
  for (const StepId id : plan.steps.ids() | std::views::reverse) {
    const std::vector<Alias> aliases = DeclaredAliases(plan.graph.nodes[plan.steps[id].nodes[0]]);
    for (const Alias alias : aliases) TryAlias(analysis, id, alias, aliases, movable);
  }
}

}  // namespace memfit
