// Computes float16 nodes in float32, as a graph is bound. All of this holds for bfloat16 too.
//
// Every value keeps the type that the source graph gives it, so inference, declared types and
// control flow all see float16. A float16 result is a Cast of a float32 value, and later nodes read
// that float32 value in its place. The Cast is then pruned, unless the graph returns the result or
// an opaque node reads it.
#ifndef MEMFIT_GRAPH_SPECIALIZE_FLOAT16_H_
#define MEMFIT_GRAPH_SPECIALIZE_FLOAT16_H_

#include "memfit/graph/op.h"
#include "memfit/graph/specialize/options.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

class Float16Widener {
 public:
  // The arguments must outlive this.
  Float16Widener(const SpecializeOptions& options, PartialGraph& partial, Builder& builder)
      : options_(options), partial_(partial), builder_(builder) {}

  // Whether to compute `node` in float32. `expands` says that it is to be written as other ops.
  bool ShouldWiden(const Node& node, bool expands) const;

  // Adds `node` with float32 in place of its float16 inputs, and casts its results back to `types`,
  // which is empty for an op without `infer`. A Cast to float16 stays one, so it still rounds.
  // An input with InputSpec::stored is left as it is.
  Values Widen(const Node& node, const Types& types);

 private:
  bool CanWiden(const Node& node, size_t input) const;
  ValueId WidenValue(ValueId value, int views);

  const SpecializeOptions& options_;
  PartialGraph& partial_;
  Builder& builder_;
};

// An op that expands to Builder::Narrow. It exists only in deferred graphs, and FindOp lacks it.
const Op& NarrowOp();

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_FLOAT16_H_
