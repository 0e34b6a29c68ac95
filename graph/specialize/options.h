// The settings of Specialize: how to compute constants, and what the target has kernels for.
#ifndef MEMFIT_GRAPH_SPECIALIZE_OPTIONS_H_
#define MEMFIT_GRAPH_SPECIALIZE_OPTIONS_H_

#include <functional>

#include "memfit/graph/evaluator.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"

namespace memfit {

struct SpecializeOptions {
  // Computes the values that shapes depend on.
  EvaluateNode evaluate;

  // Whether the target has a kernel for an op. Other ops are expanded, if they can be.
  std::function<bool(const Op&)> has_kernel;

  // Whether float16 nodes are computed in float32, and rounded only where the graph casts or
  // returns a value. Nodes that are pinned to the CPU always are, and so are those that read
  // bfloat16, in which no kernel computes.
  bool in_float32 = false;

  // Whether `in_float32` also applies to a given op that only moves or selects elements. Optional.
  std::function<bool(const Op&)> widens;

  // Whether to run the ops' `recognize` hooks, which replace patterns of nodes by better ops.
  bool recognize = false;

  // The extents of the symbols in the graph's declared types.
  Bindings bindings;

  // By a value's name, the most that it holds. It must have one element.
  Bindings value_bounds;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_OPTIONS_H_
