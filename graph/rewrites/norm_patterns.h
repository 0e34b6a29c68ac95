// Recognises the norms and LogSoftmax where an exporter has written them as separate ops.
#ifndef MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Matches x / sqrt(mean(x^2) + epsilon), where x may have been centred first. Also folds a known
// scale or shift that follows either norm into it.
ValueId RecognizeRowNorm(Builder& builder, const Node& node);

// Matches d - log(sum(exp(d))), where d is x - max(x), along one axis. Written out like that, a
// result near zero loses all its digits.
ValueId RecognizeLogSoftmax(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_NORM_PATTERNS_H_
