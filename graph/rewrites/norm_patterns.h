// Recognises LayerNormalization and RMSNormalization that an exporter has written as separate ops.
#ifndef MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Matches x / sqrt(mean(x^2) + epsilon), where x may have been centred first. Also folds a known
// scale or shift that follows either norm into it.
ValueId RecognizeRowNorm(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_
