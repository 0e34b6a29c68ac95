// Finds the extreme values of a deferred graph's shape inputs. Its memory is bounded by planning it
// for each of them before the run.
#ifndef MEMFIT_GRAPH_SPECIALIZE_EXTREMES_H_
#define MEMFIT_GRAPH_SPECIALIZE_EXTREMES_H_

#include "memfit/graph/evaluator.h"
#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

// Sets the `extremes` of `deferred` if each shape input is a condition, or follows from constants
// and from counts that have a bound (ValueInfo::most). Otherwise sets `unbounded`. `partial` must
// hold the main graph.
void FindExtremes(const PartialGraph& partial, const EvaluateNode& evaluate,
                  DeferredGraph& deferred);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_EXTREMES_H_
