// Bounds the memory of a deferred graph before the run, by planning it for the extreme values of
// its shape inputs (graph/specialize/extremes.h).
#ifndef MEMFIT_PLANNER_SEARCH_DEFERRED_BOUND_H_
#define MEMFIT_PLANNER_SEARCH_DEFERRED_BOUND_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/planner/plan_options.h"

namespace memfit {

// Returns the options for planning the deferred graph of `before`, without its input types. It has
// no budget, and uses the arena if `in_arena` is set and the memory mode has one.
PlanOptions OptionsForDeferredGraph(const Plan& before, bool optimize, bool in_arena);

// Returns the types of the tensors that the bound graph `main` passes to `deferred`.
std::vector<TensorType> TypesPassed(const Graph& main, const DeferredGraph& deferred);

// Returns figures that cover the plans for all the extremes, or nothing if there are none, or if a
// plan that is needed fails or has no bound itself.
std::optional<Figures> BoundOverExtremes(
    const DeferredGraph& deferred,
    absl::FunctionRef<absl::StatusOr<Plan>(const DeferredGraph::Extreme&)> plan_at);

// Leaves room for counts between the extremes, whose kernels and packing differ: an eighth, as far
// as `budget` allows, and kLeastMargin beyond that.
inline constexpr int64_t kLeastMargin = 4096;
Figures WithMargin(Figures figures, const PlanSettings& settings, std::optional<int64_t> budget);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_DEFERRED_BOUND_H_
