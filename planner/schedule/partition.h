// Partitions a bound graph between a GPU and the host, and inserts the transfers. It runs before
// fusion, and only for a target that has a GPU.
#ifndef MEMFIT_PLANNER_SCHEDULE_PARTITION_H_
#define MEMFIT_PLANNER_SCHEDULE_PARTITION_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/target.h"

namespace memfit {

// Assigns each node to the device that it is pinned to, or else to the GPU if that has a kernel for
// it. Afterwards a value's space tells where its producer runs. Only copies cross between the GPU's
// space and the others, staged through pinned host memory. A constant that the GPU reads gets a
// direct copy there, which is folded. Inputs and outputs stay in their declared spaces.
//
// `deferred_graph` is the part of the graph whose shapes depend on data, or null. Linear in the
// graph.
absl::Status PartitionGraph(const Target& target, const DeferredGraph* deferred_graph,
                            Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_PARTITION_H_
