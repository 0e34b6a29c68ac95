// Detects what an existing file holds, so that an output does not overwrite a file of another kind.
#ifndef MEMFIT_API_INTERNAL_FILE_KIND_H_
#define MEMFIT_API_INTERNAL_FILE_KIND_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace memfit {

enum class FileKind : uint8_t {
  // Text of no other kind: a report, a trace, a C header, or an empty file. Any output may replace
  // it.
  kText,
  kTable,
  kTensor,
  kGraph,
  kPlan,
  kOnnx,
  kOtherBinary,  // Such as the side file of some model.
};

// A stream or a missing file counts as text, and a graph or a plan that is damaged as a graph.
// Fails for a file that cannot be written.
absl::StatusOr<FileKind> KindAt(const std::string& path);

// Fails unless `path` is text or has one of the `replaceable` kinds. The first is the kind of the
// output.
absl::Status CheckMayReplace(const std::string& path, std::initializer_list<FileKind> replaceable);

// Returns a phrase such as "an ONNX model", for messages.
std::string_view Describe(FileKind kind);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_FILE_KIND_H_
