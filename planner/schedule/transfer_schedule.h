// Schedules the host's work and the transfers around a GPU's work, so that they overlap. Both
// passes need a graph that has been through PartitionGraph.
#ifndef MEMFIT_PLANNER_SCHEDULE_TRANSFER_SCHEDULE_H_
#define MEMFIT_PLANNER_SCHEDULE_TRANSFER_SCHEDULE_H_

#include <vector>

#include "memfit/planner/plan.h"
#include "memfit/planner/schedule/schedule.h"

namespace memfit {

// Moves the host's groups before all of the GPU's, or after them, wherever the dependencies allow,
// so that the host waits only for what it must read in between. The uploads that do not depend on
// the GPU come before its first kernel, and each download directly follows its producer. Groups
// otherwise keep their order.
std::vector<Group> OrderAroundDevice(const Graph& graph, std::vector<Group> groups);

// Moves the transfers that could overlap with kernels to an upload stream and a download stream.
// That keeps their values live for longer. It must run before AddWaits.
void OverlapTransfers(Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_TRANSFER_SCHEDULE_H_
