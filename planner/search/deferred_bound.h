// Bounds the memory of a deferred graph before the run, by planning it for the extreme values of
// its shape inputs (graph/specialize/extremes.h).
#ifndef MEMFIT_PLANNER_SEARCH_DEFERRED_BOUND_H_
#define MEMFIT_PLANNER_SEARCH_DEFERRED_BOUND_H_

#include <memory>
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

// A trial plan may have a deferred graph of its own, so trials form a tree. Each gets a bounder
// that shares its parent's limits on the number of trials.
class DeferredBounder {
 public:
  // Plans a graph, and passes the bounder on for that plan's deferred graph.
  using PlanTrial = absl::FunctionRef<absl::StatusOr<Plan>(const GraphPtr&, const PlanOptions&,
                                                           const DeferredBounder&)>;

  // `plan` has a deferred graph, which follows the bound graph `main`. This either gives it
  // `deferred_figures` and makes its `unplanned` values `bounded`, or says why not.
  void Bound(const Graph& main, bool optimize, PlanTrial plan_trial, Plan& plan) const;

 private:
  static constexpr int kMaxTrials = 256, kMaxLesserTrials = 64;

  absl::StatusOr<Figures> CoverExtremes(const PlanOptions& options, PlanTrial plan_trial,
                                        Plan& plan) const;

  // The trials that are left for the largest counts, and for lesser ones. A figure can be given
  // without the latter, and they are null in a trial that follows from a lesser count.
  std::shared_ptr<int> left_ = std::make_shared<int>(kMaxTrials);
  std::shared_ptr<int> lesser_left_ = std::make_shared<int>(kMaxLesserTrials);
  bool in_trial_ = false;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_DEFERRED_BOUND_H_
