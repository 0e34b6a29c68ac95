// A plan for a graph whose input shapes are not known yet, from which its weights can be packed.
#ifndef MEMFIT_API_INTERNAL_TRIAL_PLAN_H_
#define MEMFIT_API_INTERNAL_TRIAL_PLAN_H_

#include <optional>

#include "memfit/planner/planner.h"

namespace memfit {

// Tries a few small extents for the symbols that `options` leaves open, and then `bounds`. The plan
// keeps no budget and is not for running. Nothing if the graph takes none of those shapes.
std::optional<Plan> MakeTrialPlan(const GraphPtr& source, const Target& target, PlanOptions options,
                                  const Bindings& bounds);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_TRIAL_PLAN_H_
