// Reads a graph in memfit's own schema.
#ifndef MEMFIT_GRAPH_IO_FROM_PROTO_H_
#define MEMFIT_GRAPH_IO_FROM_PROTO_H_

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/io/side_files.h"
#include "memfit/proto/graph.pb.h"

namespace memfit {

// Returns a valid graph. To read a plan's bound graph, pass its source graph as `source`: the
// message refers to that graph's constants by name.
absl::StatusOr<Graph> FromProto(const proto::Graph& message, SideFiles& side_files,
                                const Graph* source = nullptr);

// Checks that every output has a name, and that different outputs have different names. FromProto
// checks this, and so must a writer.
absl::Status CheckOutputNames(const Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_FROM_PROTO_H_
