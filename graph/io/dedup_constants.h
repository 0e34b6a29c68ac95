// Finds the constants that a file holds more than once.
#ifndef MEMFIT_GRAPH_IO_DEDUP_CONSTANTS_H_
#define MEMFIT_GRAPH_IO_DEDUP_CONSTANTS_H_

#include "memfit/graph/graph.h"

namespace memfit {

// Makes values whose constants have equal bytes share one Constant, so that a model holds it once.
// To tell that two constants differ, it usually reads only their first and last bytes.
void ShareEqualConstants(Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_DEDUP_CONSTANTS_H_
