// The last stage of tiling: rewrites the chosen regions of a schedule into unrolled tile loops.
#ifndef MEMFIT_PLANNER_TILING_UNROLL_H_
#define MEMFIT_PLANNER_TILING_UNROLL_H_

#include <span>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/tiling/propagation.h"

namespace memfit {

// Each tile becomes a node of its own that reads slices, so the later passes, the verifier and the
// executor treat tiles like any other values. The halo that the next iteration needs is copied out,
// and then copied in front of that iteration's tile. A value that is needed whole is concatenated
// from its tiles.
//
// `regions` must be in order and disjoint, and TilePropagation must accept each. `placed` is a plan
// of `schedule`, whose layouts the inserted Concats keep.
absl::StatusOr<Schedule> Unroll(const Schedule& schedule, std::span<const TiledRegion> regions,
                                const Plan& placed);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TILING_UNROLL_H_
