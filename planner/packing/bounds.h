// What can be said of a problem without packing it.
#ifndef MEMFIT_PLANNER_PACKING_BOUNDS_H_
#define MEMFIT_PLANNER_PACKING_BOUNDS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "memfit/planner/packing/pack.h"
#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

struct LoadBound {
  int64_t max_load = 0;  // Without padding.
  int64_t bytes = 0;     // With the padding of all but the topmost buffer. kTooHigh on overflow.
  int64_t time = 0;      // When `bytes` are needed.
};

// `problem` must have been made from `buffers`.
LoadBound FindLoadBound(std::span<const Buffer> buffers, const Problem& problem);

// The buffers that hold something at the time of `bound`.
PackConflict ExplainLoad(std::span<const Buffer> buffers, const LoadBound& bound);

// The earliest clash between two pinned buffers.
std::optional<PackConflict> FindPinClash(std::span<const Buffer> buffers);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_BOUNDS_H_
