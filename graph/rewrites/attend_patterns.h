// Finds attention in the pieces that exporters write it as.
#ifndef MEMFIT_GRAPH_REWRITES_ATTEND_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_ATTEND_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// A product of a softmax, of a product that may be scaled, biased and masked.
ValueId RecognizeAttend(Builder& builder, const Node& node);

// Adds an Attend of these five inputs, of rank 4, where K and V may have fewer heads than Q: each
// then serves a run of Q's.
ValueId AttendInGroups(Builder& builder, Values inputs, Attributes attributes);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_ATTEND_PATTERNS_H_
