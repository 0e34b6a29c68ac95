// Searches the trade-offs between memory and time for the plan that best meets a goal and a budget.
// It runs after ordering, and drives tiling, buffer assignment and packing.
#ifndef MEMFIT_PLANNER_SEARCH_PLAN_SEARCH_H_
#define MEMFIT_PLANNER_SEARCH_PLAN_SEARCH_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/planner/plan_options.h"
#include "memfit/planner/search/candidates.h"

namespace memfit {

// Turns a candidate into a plan with offsets, for the given memory mode.
using FinishPlan = absl::FunctionRef<absl::StatusOr<Plan>(Candidate, MemoryMode)>;

// Returns the best plan for `options`. The cost model proposes tilings and workspace limits for
// `untiled`. The promising ones are built and packed, and their real sizes decide between them. If
// `tiles` is false, only workspace limits are tried.
//
// The plan for Goal::kMemory is never larger than the plan for Goal::kSpeed, which is never larger
// than `untiled`. A budget is met whenever it is at least the size of one of those plans, or the
// least size that OverBudget reports. If no plan meets it, the smallest is returned.
absl::StatusOr<Plan> SearchPlans(Candidate untiled, const BufferAssigner& assigner, bool tiles,
                                 const PlanOptions& options, FinishPlan finish);

// The OutOfRange error for a plan that exceeds its budget. It gives the plan's size as the least
// budget that would do, and names the largest storages at the peak.
absl::Status OverBudget(const Plan& smallest);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_PLAN_SEARCH_H_
