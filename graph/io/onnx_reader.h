// Reads an ONNX model as a source graph.
#ifndef MEMFIT_GRAPH_IO_ONNX_READER_H_
#define MEMFIT_GRAPH_IO_ONNX_READER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"

namespace memfit {

inline constexpr int kNewestOpset = 29;

// Returns a valid graph whose nodes have the meaning of the newest opset. Weights stay in the open
// file. Errors start with the path, and a single error names all the operators that memfit lacks.
// The paths of the external data files that are opened are appended to `side_files`.
absl::StatusOr<Graph> ReadOnnx(const std::shared_ptr<const InputFile>& file,
                               std::vector<std::string>* side_files = nullptr);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_ONNX_READER_H_
