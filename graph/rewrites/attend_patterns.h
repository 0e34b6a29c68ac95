// Recognises attention that an exporter has written as separate ops, and replaces it by Attend.
#ifndef MEMFIT_GRAPH_REWRITES_ATTEND_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_ATTEND_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Matches MatMul(Softmax(scores), V), where the scores are a MatMul that may be scaled, biased and
// masked.
ValueId RecognizeAttend(Builder& builder, const Node& node);

// Adds an Attend of five inputs, with Q, K and V of rank 4. K and V may have fewer heads than Q, as
// in grouped-query attention: each of their heads then serves consecutive heads of Q.
ValueId AttendInGroups(Builder& builder, Values inputs, Attributes attributes);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_ATTEND_PATTERNS_H_
