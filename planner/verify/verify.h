// Checks a plan, whoever made it. It shares no analysis with the planner.
#ifndef MEMFIT_PLANNER_VERIFY_VERIFY_H_
#define MEMFIT_PLANNER_VERIFY_VERIFY_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"

namespace memfit {

// A plan that passes computes its `graph`, touches no byte outside its storages, and has right
// reference counts. Whether `graph` means the same as `source` is not checked here, nor what only a
// kernel knows: its strides, and the sizes of its workspaces and packed constants. Restore compares
// those. A clash is reported with the two values, the step and the bytes. O(n log n) in the size of
// the plan.
absl::Status Verify(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_VERIFY_H_
