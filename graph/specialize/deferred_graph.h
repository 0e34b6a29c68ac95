// The part of a graph whose shapes depend on data, such as the nodes after a NonZero. It is bound
// and planned during a run, once the rest, called the main graph, has computed that data.
#ifndef MEMFIT_GRAPH_SPECIALIZE_DEFERRED_GRAPH_H_
#define MEMFIT_GRAPH_SPECIALIZE_DEFERRED_GRAPH_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"

namespace memfit {

// Tensors pass between the two graphs in numbered slots: first the main graph's inputs, then its
// outputs, and then the deferred graph's outputs.
struct DeferredGraph {
  // A source graph. Its inputs are ordinary tensors from the main graph, followed by the shape
  // inputs: the values whose elements binding has to read, such as the shape for a Reshape.
  Graph graph;

  // The slots of those two kinds of input.
  std::vector<int> tensor_slots;
  std::vector<int> shape_input_slots;

  // The slot of each output of the whole graph.
  std::vector<int> output_slots;

  // The names of the values that the deferred nodes compute.
  std::vector<std::string> names;

  // Values of all the shape inputs: with every count at its bound, or else at half of it or zero.
  struct Extreme {
    std::vector<ConstantPtr> shape_inputs;
    bool largest = false;
  };
  std::vector<Extreme> extremes;  // Empty if some shape input has no bound.

  // The names of the numbers that would give the shape inputs bounds, if they had bounds
  // themselves.
  std::vector<std::string> unbounded;

  // Returns `graph` with its shape inputs turned into the given constants.
  Graph WithShapeInputs(std::span<const ConstantPtr> shape_inputs) const;
};

// The attribute of a Call that says how many of its last inputs are shape inputs for its body.
inline constexpr std::string_view kShapeInputCount = "answers";

// Likewise for the inputs before those, which are the values that its body keeps (Builder::Keep).
inline constexpr std::string_view kKeptCount = "kept";

// A node that could not be bound.
struct DeferredNode {
  Node node;
  // The values that binding failed to read. Empty if the node only follows another deferred one.
  Values shape_inputs;
  Values kept;
  bool unlisted = false;  // Whether its outputs are left out of DeferredGraph::names.
};

// Splits a graph in two. `graph` has the bound nodes, the whole graph's outputs, and the values of
// the deferred nodes too, and becomes the main graph. Both parts compute the `known` values for
// themselves. Returns nothing if no output needs a deferred node.
std::optional<DeferredGraph> SplitOffDeferredGraph(Graph& graph, std::vector<DeferredNode> deferred,
                                                   const IdVector<ValueId, bool>& known);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_DEFERRED_GRAPH_H_
