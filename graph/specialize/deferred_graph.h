// The part of a graph whose shapes depend on data. It is bound during a run, when that data exists.
#ifndef MEMFIT_GRAPH_SPECIALIZE_DEFERRED_GRAPH_H_
#define MEMFIT_GRAPH_SPECIALIZE_DEFERRED_GRAPH_H_

#include <span>
#include <string>
#include <vector>

#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"

namespace memfit {

// The rest of the graph is the head. A slot numbers the head's inputs, and then its outputs.
struct DeferredGraph {
  // A source graph. Its inputs are tensors from the head, followed by the answers: the values that
  // binding needs to read, such as the shape for a Reshape.
  Graph graph;
  std::vector<int> tensor_slots;
  std::vector<int> answer_slots;

  // For each output of the whole graph, its slot. Those of the remainder's come after the head's.
  std::vector<int> output_slots;

  // The names of the values that it computes.
  std::vector<std::string> names;

  // `graph`, with the answers as constants.
  Graph Answered(std::span<const ConstantPtr> answers) const;
};

// A node that could not be bound, and the values that it tried to read. With none, it only waits
// for another such node.
struct Deferred {
  Node node;
  Values questions;
  bool unlisted = false;  // Whether its results are left out of the deferred_graph's `names`.
};

// Cuts a graph in two. `graph` has the bound nodes, the whole graph's outputs, and the values of
// the deferred nodes too, and becomes the head. Values that are `known` are computed by both parts.
// If no output needs a deferred node, there is no remainder.
std::optional<DeferredGraph> CutRemainder(Graph& graph, std::vector<Deferred> deferred,
                                          const IdVector<ValueId, bool>& known);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_DEFERRED_GRAPH_H_
