// Detects what an existing file holds, so that an output does not overwrite a file of another kind.
#ifndef MEMFIT_CLI_FILE_KIND_H_
#define MEMFIT_CLI_FILE_KIND_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace memfit {

enum class FileKind : uint8_t {
  // Text other than a graph or a plan: a table, a report, a trace, a C header, or an empty file.
  kText,
  kTensor,
  kGraph,
  kPlan,
  kOnnx,
  kOtherBinary,  // Such as the side file of some model.
};

// `path` is that of a regular file. A graph or a plan that is damaged counts as a graph.
absl::StatusOr<FileKind> KindOf(const std::string& path);

// Returns a phrase such as "an ONNX model", for messages.
std::string_view Describe(FileKind kind);

}  // namespace memfit

#endif  // MEMFIT_CLI_FILE_KIND_H_
