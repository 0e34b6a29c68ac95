// Tells what an existing file holds, before an output takes its place.
#ifndef MEMFIT_CLI_FILE_KIND_H_
#define MEMFIT_CLI_FILE_KIND_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace memfit {

enum class FileKind : uint8_t {
  kText,  // Any but a graph or a plan: a table, a report, a trace, a C header, or an empty file.
  kTensor,
  kGraph,
  kPlan,
  kOnnx,
  kOtherBinary,  // Such as the side file of some model.
};

// `path` is that of a regular file. A graph or a plan that is damaged counts as a graph.
absl::StatusOr<FileKind> KindOf(const std::string& path);

// "an ONNX model", for messages.
std::string_view Describe(FileKind kind);

}  // namespace memfit

#endif  // MEMFIT_CLI_FILE_KIND_H_
