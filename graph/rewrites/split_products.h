// The fallback for narrow weights that no Mixed op takes. The product is split into pieces that
// each dequantise their own slice of the weights, so only one slice is wide at a time.
#ifndef MEMFIT_GRAPH_REWRITES_SPLIT_PRODUCTS_H_
#define MEMFIT_GRAPH_REWRITES_SPLIT_PRODUCTS_H_

#include "memfit/graph/ops/quantized/quantized_tensor.h"

namespace memfit {

// Both return an invalid id if the node is best left as it is.

// Splits a MatMul, whose input `side` is `weights`, by the rows of A or the columns of B.
ValueId SplitMatMul(Builder& builder, const Node& node, int side, const QuantizedTensor& weights);

// Splits a Conv or a ConvTranspose by groups, or by output channels if it has one group.
ValueId SplitConvolution(Builder& builder, const Node& node, const QuantizedTensor& weights);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_SPLIT_PRODUCTS_H_
