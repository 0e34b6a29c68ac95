// Generates random quantised graphs, written as exporters write them. Each function adds nodes and
// their inputs, and returns a result that it has not made an output.
#ifndef MEMFIT_TESTS_RANDOM_QUANTIZED_H_
#define MEMFIT_TESTS_RANDOM_QUANTIZED_H_

#include "memfit/tests/test_graph.h"

namespace memfit {

// Adds a MatMulInteger or a ConvInteger. Its operands and zero points are mostly at the ends of
// their ranges, where sums of 16 bits would saturate.
ValueId AddRandomIntegerProduct(TestGraph& graph);

// Adds convolutions, residual sums, pools, concatenations and activations in the QDQ form. Scales
// are powers of two and sums are short, so float32 computes the float result without rounding.
ValueId AddRandomQuantizedNetwork(TestGraph& graph);

// Two forms of a layer's result, both in float32 and counted in steps.
struct QuantizedLayer {
  ValueId rounded;
  ValueId unrounded;  // Only clamped.
};

// Adds one convolution or matrix product in the QDQ form, with arbitrary scales.
QuantizedLayer AddRandomQuantizedLayer(TestGraph& graph);

// Adds a product of float32 activations in [-1, 1) and narrow weights, of any type and block size.
// With `int8_activations` the weights are integers, and no column of them is longer than 1.
ValueId AddRandomMixedProduct(TestGraph& graph, bool int8_activations);

}  // namespace memfit

#endif  // MEMFIT_TESTS_RANDOM_QUANTIZED_H_
