// The tensor files of `memfit run`: the inputs that --input names, and the outputs in --output-dir.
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

// Returns every path that the --input arguments could refer to, so that no output overwrites one.
// The split into NAME and FILE is ambiguous, since both may contain '='.
std::vector<std::string> InputPaths(std::span<const std::string> arguments);

// Reserves a .npy file for each output, and returns the paths, or none if `folder` is empty. Each
// file is named after its output, with unsafe characters replaced so that it stays inside `folder`.
absl::StatusOr<std::vector<std::string>> ReserveOutputFiles(const Graph& graph,
                                                            const std::string& folder,
                                                            OutputFiles& files);

// Adds the files at those paths. `outputs` must outlive `files`.
void AddOutputFiles(std::span<const std::string> paths, std::span<const Tensor> outputs,
                    OutputFiles& files);

}  // namespace memfit

#endif  // MEMFIT_CLI_TENSOR_FILES_H_
