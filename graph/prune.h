// Dead code elimination.
#ifndef MEMFIT_GRAPH_PRUNE_H_
#define MEMFIT_GRAPH_PRUNE_H_

#include "memfit/graph/graph.h"

namespace memfit {

// Drops the nodes that no output depends on, unless they have side effects, and the values that are
// then unused. All inputs stay. Ids change, but the order does not.
void Prune(Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_PRUNE_H_
