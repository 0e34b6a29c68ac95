// Generates random graphs that are shaped like neural networks, to exercise reordering and tiling.
#ifndef MEMFIT_TESTS_RANDOM_NETWORK_H_
#define MEMFIT_TESTS_RANDOM_NETWORK_H_

#include "memfit/tests/test_graph.h"

namespace memfit {

// Returns the attributes of a convolution or a pool that fits an image of this shape, and with
// `same` keeps its size. The kernel is at most 5 along the first spatial axis, and 3 along the
// others.
Attributes RandomWindow(TestGraph& graph, const Shape& image, bool same);

// Adds convolutions and pools of odd sizes, strides, padding and dilation, with branches that are
// summed or concatenated.
void AddRandomImageNetwork(TestGraph& graph);

// Adds attention and feed-forward blocks, in the various decompositions that exporters use.
void AddRandomTransformer(TestGraph& graph);

}  // namespace memfit

#endif  // MEMFIT_TESTS_RANDOM_NETWORK_H_
