// How much memory it takes to keep a plan.
#ifndef MEMFIT_API_INTERNAL_PLAN_BYTES_H_
#define MEMFIT_API_INTERNAL_PLAN_BYTES_H_

#include <cstdint>

#include "memfit/planner/plan.h"

namespace memfit {

// An estimate of the heap that a prepared plan takes: its graph, its tables, its kernels and one
// frame. Its constants and its arena are not counted.
int64_t EstimateTableBytes(const Plan& plan);

// The bytes of the constants that the plan computes and no kernel packs. Those that depend on the
// shapes, such as an attention mask, are among them.
int64_t FoldedConstantBytes(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_PLAN_BYTES_H_
