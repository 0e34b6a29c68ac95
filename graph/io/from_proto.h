// Reads a graph in memfit's own schema.
#ifndef MEMFIT_GRAPH_IO_FROM_PROTO_H_
#define MEMFIT_GRAPH_IO_FROM_PROTO_H_

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/io/side_files.h"
#include "memfit/proto/graph.pb.h"

namespace memfit {

// Returns a valid graph. `source` is given for a plan's graph, which borrows its constants.
absl::StatusOr<Graph> FromProto(const proto::Graph& message, SideFiles& side_files,
                                const Graph* source = nullptr);

// A file tells the outputs apart by name. FromProto checks this, and so must a writer.
absl::Status CheckOutputNames(const Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_FROM_PROTO_H_
