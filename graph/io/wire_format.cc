#include "memfit/graph/io/wire_format.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/message.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

namespace pb = google::protobuf;

constexpr int64_t kLargeFieldBytes = 1024;
constexpr int64_t kWindowBytes = 4096;
constexpr int64_t kMaxHeaderBytes = 20;  // A tag and a varint.
constexpr int kMaxDepth = 100;           // Protobuf's own limit.
constexpr int kFieldsListed = 100;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  int number = 0;
  bool delimited = false;
  int64_t value = 0, end = 0;  // Offsets in the file. The end may be past the file's.
};

// Finds the bounds of fields. It reads the file through a window, so that a run of small fields
// takes few system calls.
class Scanner {
 public:
  explicit Scanner(const InputFile& file) : file_(file) {}

  // Returns the field that starts at `offset`, or nothing for a group or for malformed bytes.
  absl::StatusOr<std::optional<Field>> FieldAt(int64_t offset) {
    const int64_t left = file_.size() - offset;
    if (offset + std::min(kMaxHeaderBytes, left) > start_ + std::ssize(window_)) {
      MEMFIT_ASSIGN_OR_RETURN(window_, file_.ReadString(offset, std::min(kWindowBytes, left)));
      start_ = offset;
    }
    pb::io::CodedInputStream stream(
        reinterpret_cast<const uint8_t*>(window_.data()) + (offset - start_),
        static_cast<int>(std::min(kMaxHeaderBytes, left)));
    const uint32_t tag = stream.ReadTag(), type = tag & 7;
    uint64_t varint = 0;
    const bool fixed = type == kFixed32 || type == kFixed64;
    const bool known =
        fixed || ((type == kVarint || type == kDelimited) && stream.ReadVarint64(&varint));
    if (tag >> 3 == 0 || !known || (type == kDelimited && varint > UINT32_MAX)) return std::nullopt;
    Field field{static_cast<int>(tag >> 3), type == kDelimited, offset + stream.CurrentPosition()};
    field.end = field.value + (field.delimited ? static_cast<int64_t>(varint) : 0);
    if (fixed) field.end += type == kFixed32 ? 4 : 8;
    return field;
  }

 private:
  const InputFile& file_;
  std::string window_;
  int64_t start_ = 0;  // The file offset of the window. Callers only move forward.
};

// Descends into each large submessage itself, and lets protobuf parse the fields between them.
class Parser {
 public:
  Parser(const std::shared_ptr<const InputFile>& file, UnreadFields& unread,
         const pb::FieldDescriptor* read_whole)
      : file_(file), scanner_(*file), unread_(unread), read_whole_(read_whole) {}

  absl::StatusOr<bool> Parse(int64_t begin, int64_t end, pb::Message& message, int depth) {
    for (int64_t next = begin; next < end && depth < kMaxDepth;) {
      MEMFIT_ASSIGN_OR_RETURN(const std::optional<Field> field, scanner_.FieldAt(next));
      if (!field) break;
      const int64_t start = std::exchange(next, field->end);
      const pb::FieldDescriptor* large = LargeField(*field, message);
      if (large == nullptr && field->end <= end) continue;
      absl::StatusOr<bool> parsed = Merge(begin, start, message, depth);
      if (!parsed.value_or(false)) return parsed;
      if (field->end > end) return false;
      parsed = ParseLarge(*field, *large, message, depth);
      if (!parsed.value_or(false)) return parsed;
      begin = next;
    }
    return Merge(begin, end, message, depth);
  }

 private:
  // Returns the field's descriptor if it is a large submessage or cord, and otherwise null.
  const pb::FieldDescriptor* LargeField(const Field& field, const pb::Message& message) const {
    if (!field.delimited || field.end - field.value < kLargeFieldBytes) return nullptr;
    const pb::FieldDescriptor* known = message.GetDescriptor()->FindFieldByNumber(field.number);
    if (known == nullptr || known == read_whole_) return nullptr;
    const bool cord = known->type() == pb::FieldDescriptor::TYPE_BYTES &&
                      known->cpp_string_type() == pb::FieldDescriptor::CppStringType::kCord;
    return cord || known->type() == pb::FieldDescriptor::TYPE_MESSAGE ? known : nullptr;
  }

  absl::StatusOr<bool> ParseLarge(const Field& field, const pb::FieldDescriptor& known,
                                  pb::Message& message, int depth) {
    const pb::Reflection& reflection = *message.GetReflection();
    if (known.type() == pb::FieldDescriptor::TYPE_BYTES) {
      reflection.SetString(&message, &known, absl::Cord());
      unread_[&message] = {file_, field.value, field.end - field.value};
      return true;
    }
    pb::Message* const inner = known.is_repeated() ? reflection.AddMessage(&message, &known)
                                                   : reflection.MutableMessage(&message, &known);
    return Parse(field.value, field.end, *inner, depth + 1);
  }

  absl::StatusOr<bool> Merge(int64_t begin, int64_t end, pb::Message& message, int depth) const {
    if (begin == end) return true;
    MEMFIT_ASSIGN_OR_RETURN(const std::string bytes, file_->ReadString(begin, end - begin));
    pb::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                    static_cast<int>(bytes.size()));
    stream.SetRecursionLimit(kMaxDepth - depth);
    return message.MergeFromCodedStream(&stream) && stream.ConsumedEntireMessage();
  }

  const std::shared_ptr<const InputFile>& file_;
  Scanner scanner_;
  UnreadFields& unread_;
  const pb::FieldDescriptor* read_whole_;
};

}  // namespace

absl::StatusOr<bool> ParseWithoutTensors(const std::shared_ptr<const InputFile>& file,
                                         pb::Message& message, UnreadFields& unread,
                                         const pb::FieldDescriptor* read_whole) {
  return Parser(file, unread, read_whole).Parse(0, file->size(), message, 0);
}

absl::StatusOr<std::set<int>> DelimitedFieldNumbers(const InputFile& file) {
  std::set<int> numbers;
  Scanner scanner(file);
  for (int64_t next = 0, count = 0; next < file.size() && count < kFieldsListed; ++count) {
    MEMFIT_ASSIGN_OR_RETURN(const std::optional<Field> field, scanner.FieldAt(next));
    if (!field) break;
    if (field->delimited) numbers.insert(field->number);
    next = field->end;
  }
  return numbers;
}

}  // namespace memfit
