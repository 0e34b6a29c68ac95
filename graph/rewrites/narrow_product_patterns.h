// Finds the float products whose operands are stored in narrow types, and computes them from those.
#ifndef MEMFIT_GRAPH_REWRITES_NARROW_PRODUCT_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_NARROW_PRODUCT_PATTERNS_H_

#include <optional>

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// A product of two dequantised 8-bit tensors becomes their integer product, rescaled.
ValueId RecognizeQuantizedMatMul(Builder& builder, const Node& node);
ValueId RecognizeQuantizedConv(Builder& builder, const Node& node);

// Any other product by narrow weights becomes the Mixed op, or else is split (split_products.h).
ValueId RecognizeMixedMatMul(Builder& builder, const Node& node);
ValueId RecognizeMixedConv(Builder& builder, const Node& node);
ValueId RecognizeMixedConvTranspose(Builder& builder, const Node& node);

// The MatMul that makes `value` and has no other reader. The float32 Cast of a QuantizedMatMul of
// activations counts as one, whose operands this emits, so that attention is found around it.
std::optional<Node> SoleFloatMatMul(Builder& builder, ValueId value);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_NARROW_PRODUCT_PATTERNS_H_
