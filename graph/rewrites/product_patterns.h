// Simplifies the ops around a matrix product.
#ifndef MEMFIT_GRAPH_REWRITES_PRODUCT_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_PRODUCT_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Exporters flatten the leading axes before a Gemm and restore them after it. This multiplies the
// unflattened tensor instead, so that the following ops can be fused behind the product.
ValueId RecognizeFlattenedProduct(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_PRODUCT_PATTERNS_H_
