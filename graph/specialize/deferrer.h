// Sets aside the source nodes that cannot be bound because their shapes depend on data, and at the
// end makes the deferred graph of them.
#ifndef MEMFIT_GRAPH_SPECIALIZE_DEFERRER_H_
#define MEMFIT_GRAPH_SPECIALIZE_DEFERRER_H_

#include <optional>
#include <vector>

#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

class Deferrer {
 public:
  // `partial` must outlive this.
  explicit Deferrer(PartialGraph& partial) : partial_(partial) {}

  // Defers `node` of the graph `source`, and adds its outputs to `map` as values without a type.
  // `shape_inputs` are the values that binding it failed to read, and `kept` those that it kept.
  void Defer(const Graph& source, Node node, Values shape_inputs, Values kept, ValueMap& map);

  // Calls SplitOffDeferredGraph on the partial graph, which must have its outputs by now.
  std::optional<DeferredGraph> Finish() &&;

 private:
  ValueId PassTensor(ValueId value);
  ValueId PassSequence(ValueId sequence, const std::string& node_name);
  ValueId AddDeferredValueLike(ValueId value);

  PartialGraph& partial_;
  std::vector<DeferredNode> nodes_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_DEFERRER_H_
