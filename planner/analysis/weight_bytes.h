// The size of the constants that a plan holds.
#ifndef MEMFIT_PLANNER_ANALYSIS_WEIGHT_BYTES_H_
#define MEMFIT_PLANNER_ANALYSIS_WEIGHT_BYTES_H_

#include <cstdint>

#include "memfit/planner/plan.h"

namespace memfit {

// Sums the constant storages of a plan and of its sub-plans. A constant that several of them
// compute by the same ops, and pack in the same format, is held once and so counts once.
int64_t WeightBytes(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_WEIGHT_BYTES_H_
