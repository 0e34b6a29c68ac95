// The verifier's check that each step fits the sub-plans that it runs.
#ifndef MEMFIT_PLANNER_VERIFY_INTERNAL_SUB_PLANS_H_
#define MEMFIT_PLANNER_VERIFY_INTERNAL_SUB_PLANS_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Checks that a step has one sub-plan for each body of its node, with that body's inputs and
// outputs, that its operands are row-major, and that its workspaces hold the sub-plans' arenas and
// a loop's carried values. `plan` and the step's sub-plans must have passed CheckStructure.
absl::Status CheckSubPlans(const Plan& plan, const Step& step);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_INTERNAL_SUB_PLANS_H_
