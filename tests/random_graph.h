// Generates random graphs that stress the planner's aliasing and lifetimes.
#ifndef MEMFIT_TESTS_RANDOM_GRAPH_H_
#define MEMFIT_TESTS_RANDOM_GRAPH_H_

#include "memfit/tests/test_graph.h"

namespace memfit {

// Fills an empty graph with about `nodes` nodes: views of views, concats, repeated operands, second
// readers, constant subgraphs, empty tensors, and kernels that want layouts of their own. Any value
// may be an output, even twice. Every op is continuous and the numbers stay near 1, so any correct
// rewriting of the graph gives results that differ only by rounding.
void AddRandomNodes(TestGraph& graph, int nodes);

// Two graphs that compute the same. One is fed its conditions and trip counts, and so has
// sub-plans. The other has them as constants, so that binding inlines and unrolls everything.
struct ControlFlow {
  TestGraph fed, constant;
};

// Nests the finished graph `inner` in `depth` random branches and loops.
ControlFlow NestInControlFlow(TestGraph& inner, int depth);

}  // namespace memfit

#endif  // MEMFIT_TESTS_RANDOM_GRAPH_H_
