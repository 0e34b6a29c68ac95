// Recognises activations that are written as arithmetic, and simplifies Max, Min and Cast.
#ifndef MEMFIT_GRAPH_REWRITES_ELEMENTWISE_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_ELEMENTWISE_PATTERNS_H_

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Rewrites a Max or a Min that does not have exactly two inputs as a chain of binary ones.
ValueId RecognizeVariadicMinMax(Builder& builder, const Node& node);

// Removes a Cast to the type that its input has.
ValueId RecognizeNeedlessCast(Builder& builder, const Node& node);

// Matches x * Sigmoid(x).
ValueId RecognizeSwish(Builder& builder, const Node& node);

// Matches x * HardSigmoid(x), with an alpha of 1/6 and a beta of 1/2.
ValueId RecognizeHardSwish(Builder& builder, const Node& node);

// Matches x (1 + erf(x / sqrt(2))) / 2, or its approximation by tanh, with the factors in any
// order.
ValueId RecognizeGelu(Builder& builder, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_ELEMENTWISE_PATTERNS_H_
