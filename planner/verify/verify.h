// The plan verifier, which checks every plan that is made or loaded. It shares no analysis with the
// planner, so that one mistake cannot hide in both.
#ifndef MEMFIT_PLANNER_VERIFY_VERIFY_H_
#define MEMFIT_PLANNER_VERIFY_VERIFY_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"

namespace memfit {

// A plan that passes computes its `graph`, touches no byte outside its storages, has no race
// between streams, and has correct reference counts. An overwritten value is reported with the
// value that overwrote it, the step and the bytes. O(n log n) in the size of the plan.
//
// It does not check that `graph` means the same as `source`, nor what only a kernel knows: its
// strides, and the sizes of its workspaces and packed constants. RestorePlan checks those.
absl::Status Verify(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_VERIFY_H_
