// Makes the bodies of a node whose control flow depends on data.
//
// A subgraph is first inlined like any other, so that it sees the constants, shapes and sequences
// around it. The nodes that its results need are then copied into a graph of their own. The
// originals have no readers, and are pruned when binding ends.
#ifndef MEMFIT_GRAPH_SPECIALIZE_OUTLINER_H_
#define MEMFIT_GRAPH_SPECIALIZE_OUTLINER_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Whether the subgraphs of `node` may be outlined. An Opaque node may have side effects, and a body
// always runs on the CPU, so neither such a node nor one that is pinned to the GPU may be in them.
bool CanOutline(const Node& node);

// Whether an error of Outliner::Bind says that the subgraph is wrong for its inputs, or that one of
// its shapes depends on data. Any other error is the machine's, such as a lack of memory.
bool IsIllFormed(const absl::Status& status);
bool NeedsData(const absl::Status& status);

class Outliner {
 public:
  struct Bodies {
    // Bound graphs. Their inputs are the parameters, in order, and then the captures.
    std::vector<GraphPtr> graphs;
    // The earlier values that any of the graphs reads. A value that depends on constants alone is
    // not among them: each graph computes it for itself, so it is folded there.
    Values captures;
  };

  // The values that `builder` adds from now on belong to the bodies. It must outlive this.
  explicit Outliner(Builder& builder);

  // Adds an input that the node's kernel supplies, such as a loop's counter.
  ValueId AddParameter(TensorType type);

  // Calls `emit`, which adds a body's nodes and returns its results. An error is only returned: it
  // neither sticks to the builder nor defers the source node.
  absl::StatusOr<Values> Bind(absl::FunctionRef<absl::StatusOr<Values>()> emit);

  // Returns one graph for each list of results, which must be tensors. O(n log n) in their size.
  Bodies Extract(std::span<const Values> results) const;

 private:
  bool IsCaptured(ValueId value) const;
  std::vector<NodeId> NodesFor(const Values& results, Values& captures) const;
  Graph Copy(const Values& inputs, std::span<const NodeId> nodes, const Values& results) const;

  PartialGraph& partial_;
  ValueReader& reader_;
  const ValueId first_value_;
  Values parameters_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_OUTLINER_H_
