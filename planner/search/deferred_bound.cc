#include "memfit/planner/search/deferred_bound.h"

#include <algorithm>

#include "memfit/graph/specialize/bindings.h"
#include "memfit/planner/figures.h"

namespace memfit {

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

std::optional<Figures> BoundOverExtremes(
    const DeferredGraph& deferred,
    absl::FunctionRef<absl::StatusOr<Plan>(const DeferredGraph::Extreme&)> plan_at) {
  if (deferred.extremes.empty()) return std::nullopt;
  Figures bound;
  for (const DeferredGraph::Extreme& extreme : deferred.extremes) {
    const absl::StatusOr<Plan> plan = plan_at(extreme);
    if (extreme.largest && !(plan.ok() && plan->unplanned.empty())) return std::nullopt;
    if (plan.ok()) bound = Covering(bound, FiguresOf(*plan));  // Not every graph takes zero.
  }
  return bound;
}

Figures WithMargin(Figures figures, const PlanSettings& settings, std::optional<int64_t> budget) {
  const bool has_arena = settings.memory != MemoryMode::kDynamic;
  int64_t margin = (has_arena ? figures.arena_bytes : figures.working_bytes) / 8;
  if (budget) margin = std::clamp<int64_t>(*budget - figures.working_bytes, 0, margin);
  margin += kLeastMargin;
  if (has_arena) figures.arena_bytes += margin;
  figures.working_bytes += margin;
  return figures;
}

}  // namespace memfit
