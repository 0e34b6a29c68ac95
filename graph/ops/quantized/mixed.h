// Emits the Mixed products, which multiply float32 activations by known narrow weights.
#ifndef MEMFIT_GRAPH_OPS_QUANTIZED_MIXED_H_
#define MEMFIT_GRAPH_OPS_QUANTIZED_MIXED_H_

#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/ops/quantized/quantized_tensor.h"

namespace memfit {

inline constexpr TypeSet kMixedWeights = kHalves | kFloat8s | kBytes | kNibbles;

// Whether a Mixed convolution can have these normalised attributes.
bool IsMixedWindow(const Attributes& attributes, bool transposed);

// These return an invalid id if no Mixed op fits the operands. `conv` is a bound Conv or
// ConvTranspose, whose weights `weights` replaces.
ValueId TryMixedMatMul(Builder& builder, ValueId a, QuantizedTensor weights, ValueId bias = {},
                       bool int8_activations = false);
ValueId TryMixedConv(Builder& builder, const Node& conv, QuantizedTensor weights);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_QUANTIZED_MIXED_H_
