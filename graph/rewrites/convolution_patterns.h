// Folds the ops around a convolution into its padding, its weights and its bias.
#ifndef MEMFIT_GRAPH_REWRITES_CONVOLUTION_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_CONVOLUTION_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Folds a Pad of zeros before a Conv, or a scale or a shift of each channel after it, into it. The
// Pad before a QuantizedConv, and the scale or the shift after a Mixed convolution, fold likewise.
ValueId RecognizeAroundConv(Builder& builder, const Node& node);

// Folds a scale or a shift of each channel after a ConvTranspose into it.
ValueId RecognizeAroundConvTranspose(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_CONVOLUTION_PATTERNS_H_
