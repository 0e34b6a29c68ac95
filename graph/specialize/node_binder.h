// Adds one node to the graph that is being bound. The node is checked, the inputs that stand for
// attributes are read, and the output types are inferred. Then the node is either appended, or
// replaced: by its float32 form, by its op's expansion, or by an op that recognises a pattern.
#ifndef MEMFIT_GRAPH_SPECIALIZE_NODE_BINDER_H_
#define MEMFIT_GRAPH_SPECIALIZE_NODE_BINDER_H_

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/cse.h"
#include "memfit/graph/specialize/float16.h"
#include "memfit/graph/specialize/options.h"
#include "memfit/graph/specialize/partial_graph.h"
#include "memfit/graph/specialize/subsequences.h"

namespace memfit {

class NodeBinder {
 public:
  // The arguments must outlive this. `builder` is passed to the ops' hooks, and adds their nodes
  // through this class in turn. The constructor does not use it.
  NodeBinder(const SpecializeOptions& options, PartialGraph& partial, Builder& builder);

  // Binds `node`, whose inputs are values of the bound graph, and returns its results. Only the
  // number of its outputs matters. `opaque_types` are the output types of an Opaque node.
  absl::StatusOr<Values> Add(Node node, Types opaque_types);

  // Like Add, for a copy of `like` that reads `inputs`. If an equal node on constants has been
  // added before, returns its results instead.
  absl::StatusOr<Values> AddOrReuse(const Node& like, Values inputs, Types opaque_types = {});

  // Adds a constant, or returns an equal earlier one.
  ValueId AddConstant(Value value) { return cse_.AddConstant(std::move(value)); }

 private:
  absl::Status CheckSequences(const Node& node) const;
  absl::Status ReadParameters(Node& node);
  absl::StatusOr<Values> Rewrite(const Node& node, const Types& types);
  Values Append(Node node, Types types);

  const SpecializeOptions& options_;
  PartialGraph& partial_;
  Builder& builder_;
  Cse cse_;
  Subsequences subsequences_;
  Float16Widener widener_;
  std::vector<const Op*> recognizers_;  // The ops whose `recognize` hooks are run.
  int pattern_depth_ = 0;               // How many of those hooks are running, one inside another.
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_NODE_BINDER_H_
