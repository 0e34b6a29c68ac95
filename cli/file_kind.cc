#include "memfit/cli/file_kind.h"

#include "absl/strings/match.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/document.h"
#include "memfit/graph/io/graph_format.h"
#include "memfit/graph/io/npy.h"

namespace memfit {
namespace {

// A table's ids may hold any bytes, so a packed table is known by its header.
bool IsPackedTable(std::string_view head) {
  const std::string_view header = head.substr(0, head.find('\n'));
  return absl::StrContains(header, ",offset") || header.starts_with("offset,");
}

}  // namespace

absl::StatusOr<FileKind> KindOf(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const InputFile> file, InputFile::Open(path));
  MEMFIT_ASSIGN_OR_RETURN(const std::string head, HeadOf(*file));
  if (head.empty()) return FileKind::kText;
  if (head.starts_with(kNpyMagic)) return FileKind::kTensor;
  const absl::StatusOr<GraphFormat> format = FormatByContents(*file);
  if (format.ok() && *format == GraphFormat::kOnnx) return FileKind::kOnnx;
  if (format.ok()) {
    SideFiles side_files(path);
    const absl::StatusOr<proto::Document> document = ReadDocument(file, *format, side_files);
    if (document.ok()) return document->has_plan() ? FileKind::kPlan : FileKind::kGraph;
    if (*format == GraphFormat::kBinary || absl::StrContains(head, "format_version"))
      return FileKind::kGraph;
  }
  // Such as a Git LFS pointer, or a download that broke off.
  if (FormatByName(path) == GraphFormat::kOnnx) return FileKind::kOnnx;
  return IsText(head) || IsPackedTable(head) ? FileKind::kText : FileKind::kOtherBinary;
}

std::string_view Describe(FileKind kind) {
  constexpr std::string_view kNames[] = {"text",   "a tensor",      "a graph",
                                         "a plan", "an ONNX model", "a binary file"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace memfit
