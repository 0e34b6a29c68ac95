// Turns groups of nodes into steps, and gives every value its storage and layout.
#ifndef MEMFIT_PLANNER_PLACE_H_
#define MEMFIT_PLANNER_PLACE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/fold.h"
#include "memfit/planner/fuse.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/target.h"

namespace memfit {

// For each step, the inputs that its kernel lets its output overwrite.
using Overwritable = IdVector<StepId, std::vector<int>>;

// Fills the steps, storages and placements of a plan that has its graph. With `views`, a node that
// can read its input's bytes in another way does so, and makes no step. Copies are inserted where a
// kernel wants another layout, and where an output would not have a storage of its own. Every
// intermediate gets an arena storage, with no offset yet. The graph's nodes are put in step order.
absl::StatusOr<Overwritable> Place(const std::vector<Group>& groups, const Folding& folding,
                                   const Target& target, bool views, Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PLACE_H_
