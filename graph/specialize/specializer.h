// Binds a source graph to the types of its inputs, which is the planner's first pass.
//
// The source's nodes are visited once, in order, and each is added to a new graph with the types of
// its outputs (node_binder.h). On the way, the values that shapes depend on are computed
// (value_reader.h), functions and branches are inlined, loops are unrolled, and ops without a
// kernel are expanded (builder.h). Branches and loops that depend on data keep their bodies
// (outliner.h). Nodes whose shapes depend on data are set aside (deferrer.h). The time is linear in
// the size of the result, plus the arithmetic on constants; limits.h bounds both.
#ifndef MEMFIT_GRAPH_SPECIALIZE_SPECIALIZER_H_
#define MEMFIT_GRAPH_SPECIALIZE_SPECIALIZER_H_

#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/graph/specialize/options.h"

namespace memfit {

struct BoundGraph {
  Graph graph;

  // Set if some shapes depend on data. `graph` is then only the part that runs before this one.
  std::optional<DeferredGraph> deferred_graph;
};

// Binds the valid graph `source` to inputs of the given types. Nodes that no output needs are
// dropped.
absl::StatusOr<BoundGraph> Specialize(const Graph& source, std::span<const TensorType> inputs,
                                      SpecializeOptions options);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_SPECIALIZER_H_
