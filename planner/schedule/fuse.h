// Operator fusion: groups the nodes that one kernel can compute together. The groups form the first
// Schedule, which is then ordered.
#ifndef MEMFIT_PLANNER_SCHEDULE_FUSE_H_
#define MEMFIT_PLANNER_SCHEDULE_FUSE_H_

#include <vector>

#include "memfit/planner/schedule/fold.h"
#include "memfit/planner/schedule/schedule.h"
#include "memfit/planner/target.h"

namespace memfit {

// Gives each reader of a Dequantize its own copy of that node, so that what the readers share, and
// what stays in memory between them, is the quantised value.
void CloneDequantizations(Graph& graph);

// Returns the groups without fusion: one for each node that is not folded.
std::vector<Group> SingleNodes(const Graph& graph, const Folding& folding);

// Greedy producer-consumer fusion. An element-wise node is fused into the latest group whose result
// only it reads. The element-wise groups that produce its other inputs are fused in too, if the
// target has a kernel for the whole. A group is delayed for this only if that keeps no more bytes
// live. A Dequantize is fused with its producer only together with its reader, so that no step ends
// by widening its result. The groups are returned in a topological order. Linear in the graph.
std::vector<Group> Fuse(const Graph& graph, const Folding& folding, const Target& target);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_FUSE_H_
