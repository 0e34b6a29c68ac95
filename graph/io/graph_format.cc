#include "memfit/graph/io/graph_format.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/wire_format.h"
#include "utf8_validity.h"

namespace memfit {
namespace {

constexpr int64_t kHeadBytes = 4096;

// The number of the field `graph` in ONNX's ModelProto and in memfit's Document. Both messages
// start with a version in field 1, and memfit's has nothing after field 3.
constexpr int kOnnxGraphField = 7, kDocumentGraphField = 2, kDocumentPlanField = 3;
constexpr char kVersionTag = 1 << 3;

std::optional<GraphFormat> TextFormatOf(std::string_view head) {
  head = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, "\xef\xbb\xbf"));
  if (head.starts_with('{')) return GraphFormat::kJson;
  for (const std::string_view start : {"#", "format_version", "graph", "plan"}) {
    if (head.starts_with(start)) return GraphFormat::kText;
  }
  return std::nullopt;
}

std::optional<GraphFormat> BinaryFormatOf(std::string_view head, const std::set<int>& fields) {
  // A tag of one byte is for a field up to 15, which rules out most other binary files.
  if (fields.contains(kOnnxGraphField) && absl::ascii_isascii(head[0])) return GraphFormat::kOnnx;
  if (head[0] == kVersionTag && fields.contains(kDocumentGraphField) &&
      *fields.rbegin() <= kDocumentPlanField)
    return GraphFormat::kBinary;
  return std::nullopt;
}

}  // namespace

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

std::optional<GraphFormat> FormatByName(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".onnx") return GraphFormat::kOnnx;
  if (extension == ".binpb") return GraphFormat::kBinary;
  if (extension == ".json") return GraphFormat::kJson;
  if (extension == ".txtpb" || extension == ".textproto" || extension == ".pbtxt")
    return GraphFormat::kText;
  return std::nullopt;
}

absl::StatusOr<GraphFormat> FormatByContents(const InputFile& file) {
  MEMFIT_RETURN_IF_ERROR(CheckHasContents(file));
  MEMFIT_ASSIGN_OR_RETURN(const std::string head, HeadOf(file));
  MEMFIT_ASSIGN_OR_RETURN(const std::set<int> fields, DelimitedFieldNumbers(file));
  if (const auto format = IsText(head) ? TextFormatOf(head) : BinaryFormatOf(head, fields))
    return *format;
  const bool wide = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  return Invalid(file.path(), ": it is neither an ONNX model nor a memfit graph or plan",
                 wide ? "; if it is UTF-16, save it as UTF-8" : "");
}

absl::StatusOr<std::string> HeadOf(const InputFile& file) {
  return file.ReadString(0, std::min(kHeadBytes, file.size()));
}

bool IsText(std::string_view head) {
  const auto is_control = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  // The head may end within a character, which takes up to four bytes.
  return std::ranges::none_of(head, is_control) &&
         head.size() - utf8_range::SpanStructurallyValid(head) < 4;
}

absl::Status CheckHasContents(const InputFile& file) {
  MEMFIT_ASSIGN_OR_RETURN(const std::string head, HeadOf(file));
  if (head.empty()) return Invalid(file.path(), ": the file is empty");
  if (head.starts_with("version https://git-lfs"))
    return Invalid(file.path(), ": this is a Git LFS pointer, and the file itself was not fetched");
  return absl::OkStatus();
}

}  // namespace memfit
