// Estimates of the memory that a cached plan takes, by which PlanCache decides when to evict.
#ifndef MEMFIT_API_INTERNAL_PLAN_BYTES_H_
#define MEMFIT_API_INTERNAL_PLAN_BYTES_H_

#include <cstdint>

#include "memfit/planner/plan.h"

namespace memfit {

// An estimate of the heap that a prepared plan takes: its graph, its tables, its kernels and one
// frame. Its constants and its arena are not counted.
int64_t EstimateTableBytes(const Plan& plan);

// Returns the bytes of the folded constants that no kernel packs. They include the constants that
// depend on the input shapes, such as an attention mask.
int64_t FoldedConstantBytes(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_PLAN_BYTES_H_
