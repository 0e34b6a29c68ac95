// Reads a graph in memfit's own schema.
#ifndef MEMFIT_GRAPH_IO_FROM_PROTO_H_
#define MEMFIT_GRAPH_IO_FROM_PROTO_H_

#include <string>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/proto/graph.pb.h"

namespace memfit {

// Returns a valid graph. `path` is where the message came from, for its side files. `source` is
// given for a plan's graph, which borrows its constants.
absl::StatusOr<Graph> FromProto(const proto::Graph& message, const std::string& path = "",
                                const Graph* source = nullptr);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_FROM_PROTO_H_
