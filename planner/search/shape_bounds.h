// Bounds the memory of a model over all input shapes up to given extents. Model::ceiling() reports
// the result.
#ifndef MEMFIT_PLANNER_SEARCH_SHAPE_BOUNDS_H_
#define MEMFIT_PLANNER_SEARCH_SHAPE_BOUNDS_H_

#include "absl/status/statusor.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/planner.h"

namespace memfit {

// Returns figures that cover every shape within `bounds`. If there are at most 64 shapes, all are
// planned and the figures are exact. Otherwise a sample is planned: the largest, the smallest,
// their neighbours and a few between. A margin is then added for shapes whose kernels and tiles
// differ: the largest workspace seen, or an eighth of the arena if that is more. The arena and the
// other working bytes are bounded separately, because one arena serves all shapes.
// `source` must be valid.
absl::StatusOr<Figures> UpperBoundFigures(const GraphPtr& source, const Target& target,
                                          const PlanOptions& options, const Bindings& bounds);

// Enforces the result of UpperBoundFigures. Refuses a plan whose extents exceed `bounds`, or that
// needs more memory than `upper_bound`, as can happen if a graph's values grow as its inputs
// shrink.
absl::Status CheckWithinBounds(const Plan& plan, const Bindings& bounds,
                               const Figures& upper_bound);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_SHAPE_BOUNDS_H_
