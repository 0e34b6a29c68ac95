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

// Every path that one of those arguments may name.
std::vector<std::string> InputPaths(std::span<const std::string> arguments);

// Reserves a .npy file for each output, and returns their paths: none if `folder` is empty. A
// file's name is the output's, with what does not belong in one replaced, so that it lies in
// `folder`.
absl::StatusOr<std::vector<std::string>> ReserveOutputFiles(const Graph& graph,
                                                            const std::string& folder,
                                                            OutputFiles& files);

// Adds the files at those paths. `outputs` must outlive `files`.
void AddOutputFiles(std::span<const std::string> paths, std::span<const Tensor> outputs,
                    OutputFiles& files);

}  // namespace memfit

#endif  // MEMFIT_CLI_TENSOR_FILES_H_
