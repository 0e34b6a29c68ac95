// Writes a graph in memfit's own schema.
#ifndef MEMFIT_GRAPH_IO_TO_PROTO_H_
#define MEMFIT_GRAPH_IO_TO_PROTO_H_

#include <string>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/proto/graph.pb.h"

namespace memfit {

// The names that values have in a file: their own, with a suffix where one is already taken.
IdVector<ValueId, std::string> UniqueNames(const Graph& graph);

// Converts `graph`. To write a plan's bound graph, pass its source graph as `source`. Then every
// value is listed with its type, in order, and the source's constants are referred to by name. The
// message holds all other constants, so this fails if one is in a file that has been modified.
absl::StatusOr<proto::Graph> ToProto(const Graph& graph, const Graph* source = nullptr);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_TO_PROTO_H_
