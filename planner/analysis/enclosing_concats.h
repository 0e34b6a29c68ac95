// Finds the in-place Concat that each value of a plan is a slice of, so that messages and reports
// can name a storage after the whole tensor.
#ifndef MEMFIT_PLANNER_ANALYSIS_ENCLOSING_CONCATS_H_
#define MEMFIT_PLANNER_ANALYSIS_ENCLOSING_CONCATS_H_

#include "memfit/planner/plan.h"

namespace memfit {

// Returns, for each value, the result of the outermost in-place Concat that contains it, or else
// the value itself. A copy that was elided is followed in the same way.
IdVector<ValueId, ValueId> EnclosingConcats(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_ENCLOSING_CONCATS_H_
