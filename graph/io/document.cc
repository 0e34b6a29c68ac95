#include "memfit/graph/io/document.h"

#include <filesystem>
#include <limits>
#include <vector>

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

enum class Encoding : uint8_t { kBinary, kText, kJson };

Encoding EncodingOf(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".json") return Encoding::kJson;
  const bool text = extension == ".txtpb" || extension == ".textproto" || extension == ".pbtxt";
  return text ? Encoding::kText : Encoding::kBinary;
}

class FirstError : public pb::io::ErrorCollector {
 public:
  void RecordError(int line, pb::io::ColumnNumber column, std::string_view message) override {
    status.Update(Invalid("line ", line + 1, ", column ", column + 1, ": ", message));
  }

  absl::Status status;
};

absl::Status Decode(absl::Cord bytes, Encoding encoding, proto::Document& document) {
  if (bytes.empty()) return Invalid("the file is empty");
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid("the file is above the limit of 2 GiB; put the constants in a side file");
  }
  if (encoding == Encoding::kBinary) {
    if (document.ParseFromString(bytes)) return absl::OkStatus();
    return Invalid("not a memfit graph or plan in binary, or cut short. ",
                   "Text needs a name that ends in .txtpb or .json, and ONNX one in .onnx");
  }
  const std::string_view text = absl::StripPrefix(bytes.Flatten(), "\xef\xbb\xbf");
  if (text.find('\0') != std::string_view::npos)
    return Invalid("not UTF-8 text; is it UTF-16, or binary?");
  if (encoding == Encoding::kJson) return pb::json::JsonStringToMessage(text, &document);
  FirstError errors;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(100);
  if (!parser.ParseFromString(text, &document)) errors.status.Update(Invalid("not a text graph"));
  return errors.status;
}

// ONNX lets a name hold any bytes. Protobuf would write such a name, and then refuse to read it.
absl::Status CheckUtf8(const pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? reflection.FieldSize(message, field) : 1); ++i) {
      if (field->type() == pb::FieldDescriptor::TYPE_MESSAGE) {
        MEMFIT_RETURN_IF_ERROR(CheckUtf8(many ? reflection.GetRepeatedMessage(message, field, i)
                                              : reflection.GetMessage(message, field)));
      } else if (field->type() == pb::FieldDescriptor::TYPE_STRING) {
        const std::string text = many ? reflection.GetRepeatedString(message, field, i)
                                      : reflection.GetString(message, field);
        if (utf8_range::IsStructurallyValid(text)) continue;
        return Invalid("the name '", absl::CHexEscape(text),
                       "' is not UTF-8, so it cannot be saved");
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::Cord> Encode(const proto::Document& document, Encoding encoding) {
  MEMFIT_RETURN_IF_ERROR(CheckUtf8(document));
  if (encoding == Encoding::kBinary) {
    absl::Cord bytes;
    if (document.SerializeToString(&bytes)) return bytes;
    return Invalid("the graph is above the limit of 2 GiB");
  }
  std::string text;
  if (encoding == Encoding::kJson) {
    MEMFIT_RETURN_IF_ERROR(pb::json::MessageToJsonString(
        document, &text, {.add_whitespace = true, .preserve_proto_field_names = true}));
  } else {
    pb::TextFormat::Printer printer;
    printer.SetUseShortRepeatedPrimitives(true);
    printer.SetUseUtf8StringEscaping(true);
    if (!printer.PrintToString(document, &text))
      return Invalid("the graph cannot be written as text");
  }
  return absl::Cord(std::move(text));
}

// Returns the bytes of the side file.
absl::Cord MoveConstantsOut(proto::Graph& graph, const std::string& side_name) {
  absl::Cord side;
  for (proto::Tensor& tensor : *graph.mutable_constants()) {
    if (tensor.data().size() < 1024) continue;
    const int64_t offset = AlignUp(side.size(), 64);
    side.Append(std::string(offset - side.size(), '\0'));
    side.Append(tensor.data());
    tensor.mutable_side_file()->set_path(side_name);
    tensor.mutable_side_file()->set_offset(offset);
  }
  return side;
}

}  // namespace

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

absl::StatusOr<proto::Document> ReadDocument(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(absl::Cord bytes, ReadFile(path));
  proto::Document document;
  const absl::Status decoded = Decode(std::move(bytes), EncodingOf(path), document);
  // A later version's fields may be what the decoder stopped at.
  if (document.format_version() > kFormatVersion) {
    return Invalid(path, ": its format_version is ", document.format_version(),
                   ", and this memfit reads up to ", kFormatVersion);
  }
  MEMFIT_RETURN_IF_ERROR(At(decoded, path));
  if (document.format_version() == 0) {
    return Invalid(path, ": it has no format_version; the current one is ", kFormatVersion);
  }
  if (!document.has_graph()) return Invalid(path, ": it has no graph");
  return document;
}

absl::Status WriteDocument(proto::Document document, const std::string& path) {
  document.set_format_version(kFormatVersion);
  const Encoding encoding = EncodingOf(path);
  // Text takes up to four characters for a byte, and every encoding must stay under 2 GiB.
  const size_t limit = encoding == Encoding::kBinary ? 2'000'000'000 : 500'000'000;
  const std::string side_path = path + ".data";
  absl::Cord side;
  if (document.ByteSizeLong() > limit) {
    side = MoveConstantsOut(*document.mutable_graph(), std::filesystem::path(side_path).filename());
  }
  MEMFIT_ASSIGN_OR_RETURN(const absl::Cord bytes, At(Encode(document, encoding), path));
  if (!side.empty()) MEMFIT_RETURN_IF_ERROR(WriteFile(side_path, side));
  return WriteFile(path, bytes);
}

}  // namespace memfit
