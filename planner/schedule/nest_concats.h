// Rewrites a Concat that extends an earlier Concat to take that one's result as an input, as in
// DenseNet, so that the shared inputs are not copied again. It runs before buffer assignment.
#ifndef MEMFIT_PLANNER_SCHEDULE_NEST_CONCATS_H_
#define MEMFIT_PLANNER_SCHEDULE_NEST_CONCATS_H_

#include "memfit/planner/schedule/schedule.h"

namespace memfit {

// After Concat(a, b), rewrites Concat(a, b, c) to Concat(Concat(a, b), c).
void NestConcats(Schedule& schedule);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_NEST_CONCATS_H_
