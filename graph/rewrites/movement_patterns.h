// Rewrites ops that only move elements (Reshape, Transpose, Gather and Pad) into cheaper ones.
#ifndef MEMFIT_GRAPH_REWRITES_MOVEMENT_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_MOVEMENT_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Merges a Reshape of a Reshape, and removes one that changes nothing. Also turns a Transpose that
// moves only axes of extent 1 into a Reshape.
ValueId RecognizeReshape(Builder& builder, const Node& node);

// A Gather of one known index is a slice, and so a view.
ValueId RecognizeSelection(Builder& builder, const Node& node);

// A Pad that repeats elements is a Gather on each padded axis.
ValueId RecognizeRepeatingPad(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_MOVEMENT_PATTERNS_H_
