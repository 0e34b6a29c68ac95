// A trial plan is made for guessed input shapes when the real ones are not known at load. It shows
// how the kernels pack the weights, so that packing need not wait for the first run.
#ifndef MEMFIT_API_INTERNAL_TRIAL_PLAN_H_
#define MEMFIT_API_INTERNAL_TRIAL_PLAN_H_

#include <optional>

#include "memfit/planner/planner.h"

namespace memfit {

// Returns the options for a trial plan: no budget, and none of the passes that take time and have
// no effect on how weights are packed.
PlanOptions WithoutSearch(PlanOptions options);

// Tries a few small extents for the symbols that `options` leaves open, and then `bounds`. Returns
// nothing if the graph accepts none of those shapes. The plan ignores the budget, and is not meant
// to be run. `source` must be valid.
std::optional<Plan> MakeTrialPlan(const GraphPtr& source, const Target& target, PlanOptions options,
                                  const Bindings& bounds);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_TRIAL_PLAN_H_
