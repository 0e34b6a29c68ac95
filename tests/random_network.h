// Generates random graphs that are shaped like neural networks, to exercise reordering and tiling.
#ifndef MEMFIT_TESTS_RANDOM_NETWORK_H_
#define MEMFIT_TESTS_RANDOM_NETWORK_H_

#include "memfit/tests/test_graph.h"

namespace memfit {

// Adds convolutions and pools of odd sizes, strides, padding and dilation, with branches that are
// summed or concatenated.
void AddRandomImageNetwork(TestGraph& graph);

// Adds attention and feed-forward blocks, in the various decompositions that exporters use.
void AddRandomTransformer(TestGraph& graph);

}  // namespace memfit

#endif  // MEMFIT_TESTS_RANDOM_NETWORK_H_
