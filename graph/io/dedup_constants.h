// Finds the constants that a file holds more than once.
#ifndef MEMFIT_GRAPH_IO_DEDUP_CONSTANTS_H_
#define MEMFIT_GRAPH_IO_DEDUP_CONSTANTS_H_

#include "memfit/graph/graph.h"

namespace memfit {

// Points values whose constants have equal bytes at one of them, so that a model holds it once. Of
// constants that differ, it usually reads only the two ends.
void ShareEqualConstants(Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_DEDUP_CONSTANTS_H_
