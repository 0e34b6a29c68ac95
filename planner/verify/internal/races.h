// The verifier's last check: a vector-clock race detector for plans that run on several streams.
#ifndef MEMFIT_PLANNER_VERIFY_INTERNAL_RACES_H_
#define MEMFIT_PLANNER_VERIFY_INTERNAL_RACES_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Refuses a plan in which one step writes bytes that another touches, unless the streams' own order
// and the waits separate the two. Apart from its streams and waits, the plan must be well formed.
absl::Status CheckRaces(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_INTERNAL_RACES_H_
