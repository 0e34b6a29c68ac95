// Rewrites a pool into a form that tuned kernels compute.
#ifndef MEMFIT_GRAPH_REWRITES_POOLING_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_POOLING_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// With ceil_mode and count_include_pad, the last window may count the padding but not the positions
// beyond it. Tuned kernels count either all or none of the positions outside the input, so this
// makes the padding an explicit Pad.
ValueId RecognizePartlyCountedPadding(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_POOLING_PATTERNS_H_
