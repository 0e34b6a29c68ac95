#include "memfit/api/internal/file_kind.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "memfit/base/file.h"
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

absl::StatusOr<FileKind> KindAt(const std::string& path) {
  std::error_code ignored;
  if (IsStream(path) || !std::filesystem::exists(path, ignored)) return FileKind::kText;
  MEMFIT_RETURN_IF_ERROR(CheckWritable(path));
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
  if (IsPackedTable(head) || ExtensionOf(path) == ".csv" || ExtensionOf(path) == ".tsv")
    return FileKind::kTable;
  return IsText(head) ? FileKind::kText : FileKind::kOtherBinary;
}

absl::Status CheckMayReplace(const std::string& path, std::initializer_list<FileKind> replaceable) {
  MEMFIT_ASSIGN_OR_RETURN(const FileKind old, KindAt(path));
  if (old == FileKind::kText || std::ranges::count(replaceable, old) > 0) return absl::OkStatus();
  return Invalid(path, ": this would replace ", Describe(old), " with ",
                 Describe(*replaceable.begin()), "; choose another name, or delete the file first");
}

std::string_view Describe(FileKind kind) {
  constexpr std::string_view kNames[] = {"text",   "a table",       "a tensor",     "a graph",
                                         "a plan", "an ONNX model", "a binary file"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace memfit
