// The verifier's second check: simulates a plan's steps in order, and tracks which value each range
// of bytes holds.
#ifndef MEMFIT_PLANNER_VERIFY_INTERNAL_REPLAY_H_
#define MEMFIT_PLANNER_VERIFY_INTERNAL_REPLAY_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/verify/internal/structure.h"

namespace memfit {

// Checks that no value has been overwritten when it is read, and no output at the end. `plan` must
// have passed CheckStructure, which gave `origins`.
absl::Status Replay(const Plan& plan, const Origins& origins);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_INTERNAL_REPLAY_H_
