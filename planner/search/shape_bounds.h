// Bounds the memory of a model over all input shapes up to given extents. Model::ceiling() reports
// the result.
#ifndef MEMFIT_PLANNER_SEARCH_SHAPE_BOUNDS_H_
#define MEMFIT_PLANNER_SEARCH_SHAPE_BOUNDS_H_

#include "absl/status/statusor.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/planner.h"

namespace memfit {

struct UpperBound {
  Figures figures;
  Bindings largest_shape;  // Of the largest accepted shapes, the one that needs the most memory.
};

// Returns figures that cover every shape within `bounds`, by planning those of SampleShapes. Unless
// those are all that there are, a margin is added for shapes whose kernels and tiles differ: the
// largest workspace seen, or an eighth of the arena if that is more. The arena and the other
// working bytes are bounded separately, because one arena serves all shapes. `source` must be
// valid.
absl::StatusOr<UpperBound> FindUpperBound(const GraphPtr& source, const Target& target,
                                          const PlanOptions& options, const Bindings& bounds);

// Enforces the result of FindUpperBound. Refuses a plan whose extents exceed `bounds`, or that
// needs more memory than `upper_bound`, as can happen if a graph's values grow as its inputs
// shrink.
absl::Status CheckWithinBounds(const Plan& plan, const Bindings& bounds,
                               const Figures& upper_bound);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_SHAPE_BOUNDS_H_
