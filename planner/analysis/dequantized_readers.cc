#include "memfit/planner/analysis/dequantized_readers.h"

#include <algorithm>

#include "memfit/graph/op.h"

namespace memfit {
namespace {

// A plan does not mark the Concats that tiling added. They have no name, and their inputs are
// copies of tiles, or slices of such copies.
bool JoinsTiles(const Graph& graph, const IdVector<ValueId, NodeId>& producers, const Node& node) {
  const auto is_tile = [&](ValueId input) {
    const Op* const op = producers[input] ? graph.nodes[producers[input]].op : nullptr;
    return op == &CopyOp() || op == &SliceOp();
  };
  return node.op == &ConcatOp() && node.name.empty() && std::ranges::all_of(node.inputs, is_tile);
}

}  // namespace

std::vector<NodeId> DequantizedReaders(const Plan& plan) {
  const Graph& graph = plan.graph;
  IdVector<ValueId, bool> dequantized(graph.values.size());
  const auto dequantizes = [&](NodeId id) { return graph.nodes[id].op->dequantizes; };
  for (const Step& step : plan.steps) {
    if (std::ranges::none_of(step.nodes, dequantizes)) continue;
    for (const ValueId output : step.outputs)
      dequantized[output] = IsFloat(graph.values[output].type.dtype);
  }
  const IdVector<ValueId, NodeId> producers = Producers(graph);
  const auto is_dequantized = [&](ValueId input) { return input && dequantized[input]; };
  std::vector<NodeId> readers;
  for (const NodeId id : graph.nodes.ids()) {
    const Node& node = graph.nodes[id];
    if (std::ranges::none_of(node.inputs, is_dequantized)) continue;
    if (node.op->view != nullptr || JoinsTiles(graph, producers, node)) {
      for (const ValueId output : node.outputs) dequantized[output] = true;
    } else if (!node.op->elementwise) {
      readers.push_back(id);
    }
  }
  return readers;
}

}  // namespace memfit
