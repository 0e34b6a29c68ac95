// Moves Quantize and Dequantize past the ops that only move or select elements, so that those ops
// move the narrow elements. A Quantize only goes toward the inputs, and a Dequantize only toward
// the outputs, so neither pattern undoes the other.
#ifndef MEMFIT_GRAPH_REWRITES_QUANTIZATION_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_QUANTIZATION_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Rewrites a view, Gather, MaxPool, Pad or Concat of dequantised values as a Dequantize of that op.
ValueId RecognizeLaterDequantize(Builder& builder, const Node& node);

// Rewrites a Quantize of a view or a Concat as that op of quantised values, and removes one that
// undoes a Dequantize.
ValueId RecognizeEarlierQuantize(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_QUANTIZATION_PATTERNS_H_
