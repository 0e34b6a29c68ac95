// Lets a step write its result over an input that dies there.
#ifndef MEMFIT_PLANNER_IN_PLACE_H_
#define MEMFIT_PLANNER_IN_PLACE_H_

#include "memfit/planner/place.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Merges the two storages where the kernel tolerates it, the input fills its storage in the
// result's layout, and no later step reads that storage, through any view.
void ShareInPlace(const Overwritable& overwritable, Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_IN_PLACE_H_
