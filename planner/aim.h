// Picks the plan for a goal and a budget.
#ifndef MEMFIT_PLANNER_AIM_H_
#define MEMFIT_PLANNER_AIM_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/planner/planner.h"
#include "memfit/planner/tradeoffs.h"

namespace memfit {

// Makes a packed plan for a memory mode.
using FinishPlan = absl::FunctionRef<absl::StatusOr<Plan>(Settled, MemoryMode)>;

// Estimates say which ways are worth making, and the bytes of packed plans decide between them. So
// the goal of memory never takes more than that of speed, nor that more than `whole`; and a budget
// is kept whenever one of those plans, or the least that a refusal states, is within it. If none
// is, this gives the leanest.
absl::StatusOr<Plan> Aim(Settled whole, const Settler& settler, bool tiles,
                         const PlanOptions& options, FinishPlan finish);

// The refusal of such a plan.
absl::Status OverBudget(const Plan& leanest);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_AIM_H_
