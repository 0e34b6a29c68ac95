// The tensors that `run` reads and writes.
#ifndef MEMFIT_CLI_TENSOR_FILES_H_
#define MEMFIT_CLI_TENSOR_FILES_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/cli/output_files.h"
#include "memfit/graph/graph.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// One tensor for each input of the graph, from arguments NAME=FILE. For a graph with one input,
// FILE alone will do.
absl::StatusOr<std::vector<Tensor>> ReadInputs(const Graph& graph,
                                               std::span<const std::string> arguments);

// Whether one of those arguments may name this file.
bool IsFed(const std::string& path, std::span<const std::string> arguments);

// Adds a .npy file for each output, which must outlive `files`, and returns their paths. A file's
// name is the output's, with what does not belong in one replaced, so that it lies in `folder`.
absl::StatusOr<std::vector<std::string>> AddOutputFiles(const Graph& graph,
                                                        std::span<const Tensor> outputs,
                                                        const std::string& folder,
                                                        OutputFiles& files);

}  // namespace memfit

#endif  // MEMFIT_CLI_TENSOR_FILES_H_
