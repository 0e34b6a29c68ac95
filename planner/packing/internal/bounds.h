// Lower bounds and proofs of infeasibility that need no search. Pack computes them first, so that
// it can stop when a packing meets the bound, and explain why a problem does not fit.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_BOUNDS_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_BOUNDS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/pack.h"

namespace memfit::packing {

// The lower bound on the height that follows from the peak of the live bytes.
struct PeakBound {
  int64_t max_load = 0;  // The peak of the live bytes, without padding.
  // The bound: the peak of the live bytes plus their alignment padding, less the largest padding,
  // since that buffer could go on top. kInfinity on overflow.
  int64_t bytes = 0;
  int64_t time = 0;  // A time at which `bytes` are needed.
};

// `problem` must have been made from `buffers`.
PeakBound FindPeakBound(std::span<const Buffer> buffers, const Problem& problem);

// Lists the buffers that occupy memory at `bound.time`.
PackConflict ExplainPeak(std::span<const Buffer> buffers, const PeakBound& bound);

// Finds the earliest overlap of two pinned buffers, if there is one.
std::optional<PackConflict> FindPinClash(std::span<const Buffer> buffers);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_BOUNDS_H_
