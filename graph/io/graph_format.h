// Tells which format a graph's file has, from its name or from its contents.
#ifndef MEMFIT_GRAPH_IO_GRAPH_FORMAT_H_
#define MEMFIT_GRAPH_IO_GRAPH_FORMAT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/base/internal/input_file.h"

namespace memfit {

// ONNX, or one of the three encodings of memfit's schema.
enum class GraphFormat : uint8_t { kOnnx, kBinary, kText, kJson };

// The lower-case extension of a path, with its dot.
std::string ExtensionOf(const std::string& path);

// Nothing unless the extension is that of a format.
std::optional<GraphFormat> FormatByName(const std::string& path);

// Looks only at the start of the file and at its outermost fields, so the file may yet be
// malformed. An error says what the file is instead.
absl::StatusOr<GraphFormat> FormatByContents(const InputFile& file);

// The first few KiB of the file.
absl::StatusOr<std::string> HeadOf(const InputFile& file);

// Whether that start of a file is UTF-8, with no control characters other than white space.
bool IsText(std::string_view head);

// Refuses an empty file and a Git LFS pointer, which hold no graph or tensor in any format.
absl::Status CheckHasContents(const InputFile& file);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_GRAPH_FORMAT_H_
