// Reads a graph in memfit's own schema.
#ifndef MEMFIT_GRAPH_IO_FROM_PROTO_H_
#define MEMFIT_GRAPH_IO_FROM_PROTO_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/proto/graph.pb.h"

namespace memfit {

// Returns a valid graph. `path` is where the message came from, for its side files. `source` is
// given for a plan's graph, which borrows its constants. `side_files` gains those that are read.
absl::StatusOr<Graph> FromProto(const proto::Graph& message, const std::string& path = "",
                                const Graph* source = nullptr,
                                std::vector<std::string>* side_files = nullptr);

// A file tells the outputs apart by name. FromProto checks this, and so must a writer.
absl::Status CheckOutputNames(const Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_FROM_PROTO_H_
