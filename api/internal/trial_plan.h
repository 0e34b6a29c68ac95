// A trial plan is made for guessed input shapes when the real ones are not known at load. It shows
// how the kernels pack the weights, so that packing need not wait for the first run.
#ifndef MEMFIT_API_INTERNAL_TRIAL_PLAN_H_
#define MEMFIT_API_INTERNAL_TRIAL_PLAN_H_

#include <optional>

#include "memfit/planner/planner.h"

namespace memfit {

// Tries a few small extents for the symbols that `options` leaves open, and then `bounds`. Returns
// nothing if the graph accepts none of those shapes. The plan ignores the budget, and is not meant
// to be run. `source` must be valid.
std::optional<Plan> MakeTrialPlan(const GraphPtr& source, const Target& target, PlanOptions options,
                                  const Bindings& bounds);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_TRIAL_PLAN_H_
