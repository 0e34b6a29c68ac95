// Removes what a graph's outputs do not need.
#ifndef MEMFIT_GRAPH_PRUNE_H_
#define MEMFIT_GRAPH_PRUNE_H_

#include "memfit/graph/graph.h"

namespace memfit {

// Drops the nodes that no output depends on, and the values that nothing names. Inputs all stay.
// Ids change, and the order does not.
void Prune(Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_PRUNE_H_
