#include "memfit/graph/io/document.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/text_format.h"
#include "memfit/base/bytes.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "utf8_validity.h"

namespace memfit {
namespace {

namespace pb = google::protobuf;

// Protobuf's own limits.
constexpr size_t kMaxFileBytes = std::numeric_limits<int>::max();
constexpr int kMaxMessageDepth = 100;
// How deeply subgraphs may nest. Each level takes three messages, and JSON counts the two lists
// between them as well.
constexpr int kMaxNesting = 31, kMaxJsonNesting = 18;

class FirstError : public pb::io::ErrorCollector {
 public:
  void RecordError(int line, pb::io::ColumnNumber column, std::string_view message) override {
    status.Update(Invalid("line ", line + 1, ", column ", column + 1, ": ", message));
  }

  absl::Status status;
};

using Fields = std::vector<const pb::FieldDescriptor*>;

// Calls `check` on the message and on each one inside it, with the fields that are set.
absl::Status CheckEach(const pb::Message& message,
                       absl::FunctionRef<absl::Status(const pb::Message&, const Fields&)> check) {
  const pb::Reflection& reflection = *message.GetReflection();
  Fields fields;
  reflection.ListFields(message, &fields);
  MEMFIT_RETURN_IF_ERROR(check(message, fields));
  for (const pb::FieldDescriptor* field : fields) {
    if (field->type() != pb::FieldDescriptor::TYPE_MESSAGE) continue;
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? reflection.FieldSize(message, field) : 1); ++i) {
      MEMFIT_RETURN_IF_ERROR(CheckEach(many ? reflection.GetRepeatedMessage(message, field, i)
                                            : reflection.GetMessage(message, field),
                                       check));
    }
  }
  return absl::OkStatus();
}

// Refuses unknown fields. The text and JSON parsers do that themselves, but the binary one sets
// them aside, and the graph would silently mean something else.
absl::Status CheckKnown(const pb::Message& message, const Fields& /*fields*/) {
  const pb::UnknownFieldSet& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return Invalid("a ", message.GetDescriptor()->name(), " has no such field as number ",
                 unknown.field(0).number(), "; the file is damaged, or is not memfit's");
}

// ONNX lets a name hold any bytes. Protobuf would write such a name, and then refuse to read it.
absl::Status CheckUtf8(const pb::Message& message, const Fields& fields) {
  const pb::Reflection& reflection = *message.GetReflection();
  for (const pb::FieldDescriptor* field : fields) {
    if (field->type() != pb::FieldDescriptor::TYPE_STRING) continue;
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? reflection.FieldSize(message, field) : 1); ++i) {
      const std::string text = many ? reflection.GetRepeatedString(message, field, i)
                                    : reflection.GetString(message, field);
      if (utf8_range::IsStructurallyValid(text)) continue;
      return Invalid("the name '", absl::CHexEscape(text), "' is not UTF-8, so it cannot be saved");
    }
  }
  return absl::OkStatus();
}

absl::Status DecodeJson(std::string_view text, proto::Document& document) {
  absl::Status status = pb::json::JsonStringToMessage(text, &document);
  if (status.ok()) return status;
  std::string message(status.message());
  absl::RemoveExtraAsciiWhitespace(&message);  // Protobuf scatters spaces on purpose.
  return Invalid(message);
}

absl::Status DecodeText(std::string_view text, GraphFormat format, proto::Document& document) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  if (text.find('\0') != std::string_view::npos)
    return Invalid("not UTF-8 text; if it is UTF-16, save it as UTF-8");
  if (format == GraphFormat::kJson) return DecodeJson(text, document);
  FirstError errors;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(kMaxMessageDepth);
  if (!parser.ParseFromString(text, &document)) errors.status.Update(Invalid("not a text graph"));
  return errors.status;
}

absl::Status Decode(const std::shared_ptr<const InputFile>& file, GraphFormat format,
                    proto::Document& document, UnreadFields& unread) {
  const std::string& path = file->path();
  MEMFIT_RETURN_IF_ERROR(CheckHasContents(*file));
  if (file->size() > kMaxFileBytes)
    return Invalid(path,
                   ": the file is above the limit of 2 GiB; put the constants in a side file");
  if (format != GraphFormat::kBinary) {
    MEMFIT_ASSIGN_OR_RETURN(const std::string text, file->ReadString(0, file->size()));
    return At(DecodeText(text, format, document), path);
  }
  MEMFIT_ASSIGN_OR_RETURN(const bool parsed, ParseWithoutTensors(file, document, unread));
  if (!parsed) return Invalid(path, ": not a memfit graph or plan in binary, or cut short");
  return At(CheckEach(document, CheckKnown), path);
}

int NestingOf(const proto::Graph& graph) {
  int nesting = 0;
  for (const proto::Node& node : graph.nodes()) {
    for (const proto::Attribute& attribute : node.attributes()) {
      if (attribute.has_graph()) nesting = std::max(nesting, 1 + NestingOf(attribute.graph()));
    }
  }
  return nesting;
}

absl::StatusOr<absl::Cord> Encode(const proto::Document& document, GraphFormat encoding) {
  const int nesting = NestingOf(document.graph()),
            limit = encoding == GraphFormat::kJson ? kMaxJsonNesting : kMaxNesting;
  if (nesting > limit) {
    return Invalid("functions and subgraphs are nested ", nesting, " deep, above the limit of ",
                   limit, " for this encoding");
  }
  MEMFIT_RETURN_IF_ERROR(CheckEach(document, CheckUtf8));
  if (encoding == GraphFormat::kBinary) {
    absl::Cord bytes;
    if (document.SerializeToString(&bytes)) return bytes;
    return Invalid("the graph is above the limit of 2 GiB");
  }
  std::string text;
  if (encoding == GraphFormat::kJson) {
    MEMFIT_RETURN_IF_ERROR(pb::json::MessageToJsonString(
        document, &text, {.add_whitespace = true, .preserve_proto_field_names = true}));
  } else {
    pb::TextFormat::Printer printer;
    printer.SetUseShortRepeatedPrimitives(true);
    printer.SetUseUtf8StringEscaping(true);
    if (!printer.PrintToString(document, &text))
      return Invalid("the graph cannot be written as text");
  }
  if (text.size() > kMaxFileBytes) return Invalid("as text it is above the limit of 2 GiB");
  return absl::Cord(std::move(text));
}

void MoveOut(proto::Tensor& tensor, FileContents& side) {
  if (tensor.data().size() < 1024) return;
  const int64_t offset = AlignUp(side.bytes.size(), 64);
  side.bytes.Append(std::string(offset - side.bytes.size(), '\0'));
  side.bytes.Append(tensor.data());
  tensor.mutable_side_file()->set_path(std::filesystem::path(side.path).filename().string());
  tensor.mutable_side_file()->set_offset(offset);
}

void MoveOut(proto::Graph& graph, FileContents& side) {
  for (proto::Tensor& tensor : *graph.mutable_constants()) MoveOut(tensor, side);
  for (proto::State& state : *graph.mutable_states()) MoveOut(*state.mutable_initial(), side);
  for (proto::Node& node : *graph.mutable_nodes()) {
    for (proto::Attribute& attribute : *node.mutable_attributes()) {
      if (attribute.has_tensor()) MoveOut(*attribute.mutable_tensor(), side);
      if (attribute.has_graph()) MoveOut(*attribute.mutable_graph(), side);
    }
  }
}

void MoveOut(proto::Plan& plan, FileContents& side) {
  MoveOut(*plan.mutable_graph(), side);
  for (proto::Step& step : *plan.mutable_steps()) {
    for (proto::Plan& body : *step.mutable_bodies()) MoveOut(body, side);
  }
}

}  // namespace

absl::StatusOr<proto::Document> ReadDocument(const std::shared_ptr<const InputFile>& file,
                                             GraphFormat format, SideFiles& side_files) {
  const std::string& path = file->path();
  proto::Document document;
  const absl::Status decoded = Decode(file, format, document, side_files.unread());
  if (!decoded.ok() && FormatByContents(*file).value_or(format) == GraphFormat::kOnnx)
    return Invalid(path, ": this is an ONNX model, but its extension is that of another format");
  // The version is checked first, because a later version's fields may be why decoding failed.
  if (document.format_version() > kFormatVersion) {
    return Invalid(path, ": its format_version is ", document.format_version(),
                   ", and this memfit reads up to ", kFormatVersion);
  }
  MEMFIT_RETURN_IF_ERROR(decoded);
  if (document.format_version() == 0) {
    return Invalid(path, ": it has no format_version; the current one is ", kFormatVersion);
  }
  if (!document.has_graph()) return Invalid(path, ": it has no graph");
  return document;
}

absl::StatusOr<std::vector<FileContents>> EncodeDocument(proto::Document document,
                                                         const std::string& path) {
  // Version 2 added fields only to plans, so a release that knows only version 1 can read a graph.
  document.set_format_version(document.has_plan() ? kFormatVersion : 1);
  const GraphFormat encoding = FormatByName(path).value_or(GraphFormat::kBinary);
  // Text takes up to four characters for a byte, and every encoding must stay under 2 GiB.
  const size_t limit = encoding == GraphFormat::kBinary ? 2'000'000'000 : 500'000'000;
  FileContents side{path + ".data"};
  if (document.ByteSizeLong() > limit) {
    if (IsStream(path)) return Invalid(path, ": so large a graph needs a file, and a side file");
    MoveOut(*document.mutable_graph(), side);
    if (document.has_plan()) MoveOut(*document.mutable_plan(), side);
  }
  MEMFIT_ASSIGN_OR_RETURN(absl::Cord bytes, At(Encode(document, encoding), path));
  std::vector<FileContents> files;
  if (!side.bytes.empty()) files.push_back(std::move(side));
  files.push_back({path, std::move(bytes)});
  return files;
}

}  // namespace memfit
