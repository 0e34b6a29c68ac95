// Graphs and plans by file name. The extension gives the format: .onnx, .binpb, .txtpb or .json.
// Under any other name, a file is read by its contents, and written in memfit's binary. Errors
// start with the path.
#ifndef MEMFIT_API_GRAPH_FILE_H_
#define MEMFIT_API_GRAPH_FILE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/base/file.h"
#include "memfit/graph/graph.h"
#include "memfit/planner/plan.h"

namespace memfit {

struct GraphFile {
  GraphPtr graph;            // Valid.
  std::optional<Plan> plan;  // If the file is a saved plan. Verified, and `graph` is its source.
  std::vector<std::string> side_files;  // Those that were read.
};

// Large constants are left in their files, which stay open while the graph lives.
absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path);

// These write the file whole or not at all. It holds its constants, so it stands alone.
absl::Status WriteGraph(const Graph& graph, const std::string& path);
absl::Status WritePlan(const Plan& plan, const std::string& path);

// What those would write, for a caller with more files that belong together. The last is `path`.
absl::StatusOr<std::vector<FileContents>> FilesOf(const Graph& graph, const std::string& path);
absl::StatusOr<std::vector<FileContents>> FilesOf(const Plan& plan, const std::string& path);

// A .npy file, or an ONNX TensorProto in a .pb file.
absl::StatusOr<Literal> ReadTensorFile(const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_API_GRAPH_FILE_H_
