// The checks on a graph that need no shapes, and the rations within which binding does the rest.
#ifndef MEMFIT_GRAPH_VALIDATE_H_
#define MEMFIT_GRAPH_VALIDATE_H_

#include "absl/status/status.h"
#include "memfit/graph/evaluator.h"
#include "memfit/graph/graph.h"

namespace memfit {

inline constexpr int64_t kMaxAlignment = int64_t{1} << 30;

// Checks that every value is assigned once, before it is read, that the nodes fit their ops'
// signatures, and that declared sizes and alignments are possible. Subgraphs are checked too.
absl::Status Validate(const Graph& graph);

// Orders the nodes so that each follows those that it reads from, and keeps an order that already
// does. Refuses a cycle.
absl::Status SortNodes(Graph& graph);

// That it is a power of two, up to the limit.
absl::Status CheckAlignment(int64_t alignment);
absl::Status CheckWorkspace(const Workspace& workspace);

// The arithmetic of a bound node by its op's definition, which a kernel may save some of.
double FlopsOf(const Graph& graph, const Node& node);

// `evaluate`, until it has spent 2^28 in all: one for each operation, and for each four bytes that
// are read or made. It refuses a node that costs more than is left.
EvaluateNode Rationed(EvaluateNode evaluate);

// Text and lists count as one more node for each so many bytes.
inline constexpr int64_t kBytesPerNode = 256;

// The memory that a copy of the node takes, in ordinary nodes.
int64_t SizeInNodes(const Node& node);

// The size, in those units, that inlining, unrolling and expanding may bring a graph to.
int64_t GrowthLimit(const Graph& source);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_VALIDATE_H_
