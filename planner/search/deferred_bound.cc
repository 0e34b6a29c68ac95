#include "memfit/planner/search/deferred_bound.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/planner/figures.h"

namespace memfit {
namespace {

constexpr int64_t kLeastMargin = 4096;

// Leaves room for counts between the extremes, whose kernels and packing differ: an eighth, as far
// as `budget` allows, and kLeastMargin beyond that.
Figures WithMargin(Figures figures, MemoryMode memory, std::optional<int64_t> budget) {
  const bool has_arena = memory != MemoryMode::kDynamic;
  int64_t margin = (has_arena ? figures.arena_bytes : figures.working_bytes) / 8;
  if (budget) margin = std::clamp<int64_t>(*budget - figures.working_bytes, 0, margin);
  margin += kLeastMargin;
  if (has_arena) figures.arena_bytes += margin;
  figures.working_bytes += margin;
  return figures;
}

}  // namespace

PlanOptions OptionsForDeferredGraph(const Plan& before, bool optimize, bool in_arena) {
  PlanOptions options = PlanOptions::From(before);
  options.optimize = optimize;
  options.budget.reset();
  if (options.memory == MemoryMode::kAuto || options.memory == MemoryMode::kStatic)
    options.memory = in_arena ? MemoryMode::kAuto : MemoryMode::kDynamic;
  // Only Opaque nodes need bindings. The others are left out, since MakePlan refuses a symbol that
  // the graph lacks.
  const Graph& graph = before.deferred_graph->graph;
  for (const Node& node : graph.nodes) {
    if (node.op != &OpaqueOp()) continue;
    for (const ValueId output : node.outputs) {
      for (const Dimension& dimension : graph.values[output].declared->shape) {
        const auto bound = before.bindings.find(dimension.symbol);
        if (bound != before.bindings.end()) options.bindings.insert(*bound);
      }
    }
  }
  return options;
}

std::vector<TensorType> TypesPassed(const Graph& main, const DeferredGraph& deferred) {
  std::vector<TensorType> slots = InputTypesOf(main), types;
  for (const Output& output : main.outputs) slots.push_back(main.values[output.value].type);
  types.reserve(deferred.tensor_slots.size());
  for (const int slot : deferred.tensor_slots) types.push_back(slots[slot]);
  return types;
}

absl::StatusOr<Figures> DeferredBounder::CoverExtremes(const PlanOptions& options,
                                                       PlanTrial plan_trial, Plan& plan) const {
  const DeferredGraph& deferred = *plan.deferred_graph;
  plan.unbounded = deferred.unbounded;
  if (deferred.extremes.empty())
    return Invalid("the shape of '", plan.unplanned[0], "' depends on data and has no bound");
  Figures bound;
  for (const DeferredGraph::Extreme& extreme : deferred.extremes) {
    DeferredBounder next = *this;
    next.in_trial_ = true;
    if (!extreme.largest) next.left_ = std::exchange(next.lesser_left_, nullptr);
    absl::StatusOr<Plan> trial = Invalid("shapes depend on data in too many ways to plan them all");
    if (next.left_ && --*next.left_ >= 0) {
      trial = At(plan_trial(std::make_shared<Graph>(deferred.WithShapeInputs(extreme.shape_inputs)),
                            options, next),
                 "at the largest counts");
    }
    if (trial.ok()) bound = Covering(bound, FiguresOf(*trial));
    if (!extreme.largest) continue;  // Not every graph takes lesser counts.
    MEMFIT_RETURN_IF_ERROR(trial.status());
    plan.unbounded = trial->unbounded;
    if (!trial->unplanned.empty()) return Invalid(trial->unbounded_cause);
  }
  return bound;
}

void DeferredBounder::Bound(const Graph& main, bool optimize, PlanTrial plan_trial,
                            Plan& plan) const {
  PlanOptions options = OptionsForDeferredGraph(plan, optimize, /*in_arena=*/true);
  options.inputs = TypesPassed(main, *plan.deferred_graph);
  if (plan.budget)
    options.budget = *plan.budget - OutputBytes(main) - (in_trial_ ? 0 : kLeastMargin);
  absl::StatusOr<Figures> figures = CoverExtremes(options, plan_trial, plan);
  // Plans that each keep the budget may exceed it together, with one's arena and another's outputs.
  if (!in_trial_ && figures.ok() && options.budget > 0 && figures->working_bytes > options.budget) {
    PlanOptions smallest = options;
    smallest.budget = 0;
    figures = DeferredBounder().CoverExtremes(smallest, plan_trial, plan);
  }
  if (!figures.ok()) {
    plan.unbounded_cause = figures.status().message();
    return;
  }
  plan.deferred_figures = in_trial_ ? *figures : WithMargin(*figures, plan.memory, options.budget);
  plan.bounded = std::exchange(plan.unplanned, {});
}

}  // namespace memfit
