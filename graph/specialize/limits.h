// What a node costs, and the rations that keep a small file from asking for endless work.
#ifndef MEMFIT_GRAPH_SPECIALIZE_LIMITS_H_
#define MEMFIT_GRAPH_SPECIALIZE_LIMITS_H_

#include <cstdint>

#include "memfit/graph/evaluator.h"
#include "memfit/graph/graph.h"

namespace memfit {

// The arithmetic of a bound node by its op's definition, which a kernel may save some of.
double FlopsOf(const Graph& graph, const Node& node);

// `evaluate`, until it has spent 2^28 in all: one for each operation, and for each four bytes that
// are read or made. It refuses a node that costs more than is left.
EvaluateNode WithWorkLimit(EvaluateNode evaluate);

// Text and lists count as one more node for each so many bytes.
inline constexpr int64_t kBytesPerNode = 256;

// The memory that a copy of the node takes, in ordinary nodes.
int64_t SizeInNodes(const Node& node);

// The size, in those units, that inlining, unrolling and expanding may bring a graph to.
int64_t GrowthLimit(const Graph& source);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_LIMITS_H_
