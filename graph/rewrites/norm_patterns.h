// Finds layer and root-mean-square norms in the pieces that exporters write them as.
#ifndef MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// x / sqrt(mean(x^2) + epsilon), where x may be centred first. Also a known scale or shift behind
// either norm.
ValueId RecognizeRowNorm(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_
