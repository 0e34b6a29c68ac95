// The checks on a graph that need no shapes, which the readers run. Binding does the rest.
#ifndef MEMFIT_GRAPH_VALIDATE_H_
#define MEMFIT_GRAPH_VALIDATE_H_

#include "absl/status/status.h"
#include "memfit/graph/graph.h"

namespace memfit {

inline constexpr int64_t kMaxAlignment = int64_t{1} << 30;

// Checks that every value is assigned once, before it is read, that the nodes fit their ops'
// signatures, and that declared sizes and alignments are possible. Subgraphs are checked too.
absl::Status Validate(const Graph& graph);

// Sorts the nodes topologically, and leaves them alone if they already are. A cycle is an error.
absl::Status SortNodes(Graph& graph);

// Checks that `alignment` is a power of two, up to kMaxAlignment.
absl::Status CheckAlignment(int64_t alignment);
absl::Status CheckWorkspace(const Workspace& workspace);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_VALIDATE_H_
