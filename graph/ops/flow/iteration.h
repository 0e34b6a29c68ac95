// Binds a loop, for Loop and Scan.
//
// A short loop with a known end is unrolled. One that is long, or whose end depends on data, is
// rolled into a Repeat node if the types of its carried values stay the same. The length of a scan
// output is the number of trips, so where that depends on data, a Repeat only counts them, and the
// loop itself moves to the deferred graph. Any other loop is unrolled by one trip in each segment.
#ifndef MEMFIT_GRAPH_OPS_FLOW_ITERATION_H_
#define MEMFIT_GRAPH_OPS_FLOW_ITERATION_H_

#include <cstddef>
#include <functional>

#include "absl/status/statusor.h"
#include "memfit/graph/specialize/builder.h"

namespace memfit {

struct Iteration {
  // Emits one trip, given its number as an int64 scalar. Returns whether to go on, the next carried
  // values, and then one row of each scan output.
  std::function<absl::StatusOr<Values>(ValueId number, const Values& carried)> trip;

  ValueId trips;   // One int64: the most trips to make. kHuge or more means no limit.
  ValueId enters;  // One bool: whether to make the first trip.
  Values carried;  // The values for the first trip.
  size_t scans = 0;
  bool may_roll = false;  // See CanOutline.
};

// Returns the last carried values, and then the scan outputs, whose first axis is the trip.
absl::StatusOr<Values> Iterate(Builder& builder, Iteration loop);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_FLOW_ITERATION_H_
