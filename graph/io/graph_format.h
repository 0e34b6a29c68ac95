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

// Returns the format that the path's extension stands for, if any.
std::optional<GraphFormat> FormatByName(const std::string& path);

// Detects the format from the start of the file and its outermost fields, so the file may still be
// malformed. An error says what kind of file it is instead.
absl::StatusOr<GraphFormat> FormatByContents(const InputFile& file);

// The first few KiB of the file.
absl::StatusOr<std::string> HeadOf(const InputFile& file);

// Whether `head`, the start of a file, is UTF-8 with no control characters other than white space.
bool IsText(std::string_view head);

// Refuses an empty file and a Git LFS pointer, which hold no graph or tensor in any format.
absl::Status CheckHasContents(const InputFile& file);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_GRAPH_FORMAT_H_
