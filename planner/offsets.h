// Lays the arena storages of a plan out in one buffer for each memory space.
#ifndef MEMFIT_PLANNER_OFFSETS_H_
#define MEMFIT_PLANNER_OFFSETS_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Sets the offsets and the arenas' sizes. Storages whose lifetimes do not meet may share bytes,
// unless the plan's mode is kNoReuse.
absl::Status AssignOffsets(Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_OFFSETS_H_
