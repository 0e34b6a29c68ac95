// A Schedule is a bound graph with its nodes fused into groups, and the groups in execution order.
// Fusion, ordering and tiling work on it. LowerToSteps (lower.h) turns it into a BufferAssignment.
#ifndef MEMFIT_PLANNER_SCHEDULE_SCHEDULE_H_
#define MEMFIT_PLANNER_SCHEDULE_SCHEDULE_H_

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"
#include "memfit/graph/tensor/layout.h"

namespace memfit {

// The nodes that one kernel computes: a head node, followed by the element-wise nodes fused into
// it.
using Group = std::vector<NodeId>;

struct Schedule {
  const Node& head(int group) const { return graph.nodes[groups[group].front()]; }
  const Values& results(int group) const { return graph.nodes[groups[group].back()].outputs; }
  bool IsView(int group) const { return head(group).op->view != nullptr; }
  int size() const { return groups.size(); }
  bool HasOneStream() const {
    return std::ranges::count(graph.nodes, 0, &Node::stream) == graph.nodes.size();
  }

  Graph graph;
  std::vector<Group> groups;  // Every node that is not folded is in exactly one group.

  // The results of the Concats that tiling inserted to put tiles together, each with the order of
  // its axes in memory. Every input of such a Concat is a copy that writes directly into its slice,
  // so the Concat needs no step.
  absl::flat_hash_map<ValueId, AxisOrder> tile_concats;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_SCHEDULE_H_
