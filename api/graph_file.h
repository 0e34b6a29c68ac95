// Reads and writes graphs, plans and tensors. The file's extension gives the format: .onnx, .binpb,
// .txtpb or .json. A file with any other name is recognised by its contents when it is read, and is
// written in memfit's binary format. Errors start with the path.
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
  GraphPtr graph;            // It has passed Validate.
  std::optional<Plan> plan;  // A saved plan, which has passed Verify. `graph` is its source.
  std::vector<std::string> side_files;  // The paths of the side files that were opened.
};

// Large constants are left in their files, which stay open while the graph lives.
absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path);

// These functions write the file completely or not at all. It includes the graph's constants.
// They refuse to replace an ONNX model, a tensor, a table or an unknown binary file.
absl::Status WriteGraph(const Graph& graph, const std::string& path);
absl::Status WritePlan(const Plan& plan, const std::string& path);

// Returns the files that WriteGraph or WritePlan would write, for a caller that writes them
// together with others. The last one is `path`.
absl::StatusOr<std::vector<FileContents>> FilesOf(const Graph& graph, const std::string& path);
absl::StatusOr<std::vector<FileContents>> FilesOf(const Plan& plan, const std::string& path);

// Reads a .npy file, or an ONNX TensorProto from a .pb file. A .npy file cannot state bfloat16 or a
// narrow type, so it is read as one only if that is `declared`.
absl::StatusOr<Literal> ReadTensorFile(const std::string& path, std::optional<DType> declared = {});

}  // namespace memfit

#endif  // MEMFIT_API_GRAPH_FILE_H_
