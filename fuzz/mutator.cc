#include "memfit/fuzz/mutator.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "absl/strings/numbers.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/unknown_field_set.h"

namespace memfit::fuzz {
namespace {

namespace pb = google::protobuf;
using Fields = std::vector<Field>;
using Kind = pb::FieldDescriptor;

constexpr int kMaxDepth = 40;

// Reads one element of a packed field. Float and double are the only fixed-width types in the
// schemas.
bool ReadNumber(pb::io::CodedInputStream& stream, Field& field) {
  if (field.descriptor->type() == Kind::TYPE_DOUBLE) return stream.ReadLittleEndian64(&field.bits);
  if (field.descriptor->type() != Kind::TYPE_FLOAT) return stream.ReadVarint64(&field.bits);
  uint32_t bits = 0;
  const bool read = stream.ReadLittleEndian32(&bits);
  field.bits = bits;
  return read;
}

Fields Parse(std::string_view message, const pb::Descriptor& type, int depth = 0) {
  pb::UnknownFieldSet wire;
  Fields fields;
  if (depth > kMaxDepth || !wire.ParseFromString(message)) return fields;
  for (int i = 0; i < wire.field_count(); ++i) {
    const pb::UnknownField& each = wire.field(i);
    Field field{type.FindFieldByNumber(each.number())};
    if (field.descriptor == nullptr) continue;
    if (each.type() == pb::UnknownField::TYPE_VARINT) field.bits = each.varint();
    if (each.type() == pb::UnknownField::TYPE_FIXED32) field.bits = each.fixed32();
    if (each.type() == pb::UnknownField::TYPE_FIXED64) field.bits = each.fixed64();
    const bool delimited = each.type() == pb::UnknownField::TYPE_LENGTH_DELIMITED;
    const std::string_view bytes = delimited ? each.length_delimited() : "";
    if (delimited && field.descriptor->is_packable()) {
      pb::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                      static_cast<int>(bytes.size()));
      while (ReadNumber(stream, field)) fields.push_back(field);
      continue;
    }
    if (const pb::Descriptor* inner = field.descriptor->message_type()) {
      field.fields = Parse(bytes, *inner, depth + 1);
    } else {
      field.bytes = bytes;
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

std::string Serialize(const Fields& fields) {
  pb::UnknownFieldSet wire;
  for (const Field& field : fields) {
    const int number = field.descriptor->number();
    switch (field.descriptor->cpp_type()) {
      case Kind::CPPTYPE_MESSAGE:
        wire.AddLengthDelimited(number, std::string_view(Serialize(field.fields)));
        break;
      case Kind::CPPTYPE_STRING:
        wire.AddLengthDelimited(number, std::string_view(field.bytes));
        break;
      case Kind::CPPTYPE_FLOAT:
        wire.AddFixed32(number, field.bits);
        break;
      case Kind::CPPTYPE_DOUBLE:
        wire.AddFixed64(number, field.bits);
        break;
      default:
        wire.AddVarint(number, field.bits);
    }
  }
  std::string message;
  wire.SerializeToString(&message);
  return message;
}

struct Site {
  Field& field() const { return (*siblings)[index]; }

  Fields* siblings;
  size_t index;
};

// The occurrences of fields, grouped by the field's name. A name is drawn first, so that the few
// extents of a graph are mutated as often as its many names.
using Sites = std::map<std::string_view, std::vector<Site>>;

void Collect(Fields& fields, Sites& sites) {
  for (size_t i = 0; i < fields.size(); ++i) {
    sites[fields[i].descriptor->full_name()].push_back({&fields, i});
    Collect(fields[i].fields, sites);
  }
}

const std::vector<Site>& OneKind(const Sites& sites, Random& random) {
  return std::next(sites.begin(), static_cast<int>(random() % sites.size()))->second;
}

// Mutates one int64 or float in a tensor's raw bytes, which often hold shapes, axes or scales.
void MutateElement(std::string& bytes, Random& random) {
  const auto change = [&]<typename T>(T (*mutated)(T, Random&)) {
    if (bytes.size() < sizeof(T)) return;
    char* const at = &bytes[random() % (bytes.size() / sizeof(T)) * sizeof(T)];
    T element;
    std::memcpy(&element, at, sizeof(T));
    element = mutated(element, random);
    std::memcpy(at, &element, sizeof(T));
  };
  if (random() % 4 != 0) return change(MutateNumber);
  change(+[](float, Random& each) { return static_cast<float>(SomeReal(each)); });
}

void MutateValue(Field& field, const Sites& sites, Random& random) {
  switch (field.descriptor->type()) {
    case Kind::TYPE_FLOAT:
      field.bits = std::bit_cast<uint32_t>(static_cast<float>(SomeReal(random)));
      return;
    case Kind::TYPE_DOUBLE:
      field.bits = std::bit_cast<uint64_t>(SomeReal(random));
      return;
    case Kind::TYPE_BYTES:
      return random() % 4 == 0 ? MutateBytes(field.bytes, random)
                               : MutateElement(field.bytes, random);
    case Kind::TYPE_STRING:
      if (random() % 4 == 0) return MutateBytes(field.bytes, random);
      // Takes another string of this message, or the empty string.
      if (const Field& other = OneOf(OneKind(sites, random), random).field();
          other.descriptor->type() != Kind::TYPE_BYTES) {
        field.bytes = other.bytes;
      }
      return;
    default:
      field.bits = MutateNumber(static_cast<int64_t>(field.bits), random);
  }
}

}  // namespace

int64_t MutateNumber(int64_t number, Random& random) {
  constexpr int kEdges[] = {8, 16, 31, 32, 40, 47, 48, 56, 62, 63};
  const auto bits = static_cast<uint64_t>(number);
  const uint64_t edge = (uint64_t{1} << OneOf(kEdges, random)) - random() % 2;
  const uint64_t choices[] = {bits + 1,     bits - 1,      bits * 2,         -bits, 0,    1,
                              random() % 8, random() % 70, random() % 8 - 4, edge,  -edge};
  return static_cast<int64_t>(OneOf(choices, random));
}

double SomeReal(Random& random) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  constexpr double kReals[] = {0,    1,    -1,    0.5,  2,     3,         0.3,        1e-30,
                               1e10, 1e19, -1e19, 3e38, 1e300, kInfinity, -kInfinity, kNaN};
  return OneOf(kReals, random);
}

void MutateBytes(std::string& bytes, Random& random) {
  constexpr char kDigits[] = "0123456789";
  if (bytes.empty()) bytes = "0";
  const size_t at = random() % bytes.size(), length = 1 + random() % 40;
  const size_t digit = bytes.find_first_of(kDigits, at);
  const int way = static_cast<int>(random() % 8);
  if (way < 5 && digit != std::string::npos) {
    const size_t digits = bytes.find_first_not_of(kDigits, digit) - digit;
    int64_t number = 0;
    if (!absl::SimpleAtoi(bytes.substr(digit, digits), &number)) number = 0;
    bytes.replace(digit, digits, std::to_string(MutateNumber(number, random)));
  } else if (way == 5) {
    bytes.insert(at, bytes.substr(at, length));
  } else if (way == 6) {
    bytes.erase(at, length);
  } else {
    bytes[at] = static_cast<char>(random());
  }
}

void FieldMutator::Learn(const std::string& message) { Learn(Parse(message, type_)); }

void FieldMutator::Learn(const Fields& fields) {
  for (const Field& field : fields) {
    std::vector<std::string>& known = learnt_[field.descriptor];
    std::string encoded = Serialize({field});
    const auto place = std::ranges::lower_bound(known, encoded);
    if (place != known.end() && *place == encoded) continue;
    known.insert(place, std::move(encoded));
    Learn(field.fields);
  }
}

Field FieldMutator::Borrow(const Kind* descriptor, Random& random) const {
  const auto known = learnt_.find(descriptor);
  if (known == learnt_.end()) return {descriptor, random() % 4};
  return Parse(OneOf(known->second, random), *descriptor->containing_type())[0];
}

void FieldMutator::MutateOnce(Fields& root, Random& random) const {
  Sites sites;
  Collect(root, sites);
  if (sites.empty()) return root.push_back(Borrow(type_.field(0), random));
  const std::vector<Site>& alike = OneKind(sites, random);
  const Site site = OneOf(alike, random);
  Field& field = site.field();
  const auto place = site.siblings->begin() + static_cast<int>(site.index);
  const pb::Descriptor* inner = field.descriptor->message_type();
  switch (random() % 10) {
    case 0:
      site.siblings->erase(place);
      break;
    case 1:
      site.siblings->insert(place, Field(OneOf(alike, random).field()));
      break;
    case 2:
      field = Field(OneOf(alike, random).field());
      break;
    case 3:
      std::swap(field, OneOf(*site.siblings, random));
      break;
    case 4:
      field = Borrow(field.descriptor, random);
      break;
    default:
      if (inner != nullptr) {
        const int which = static_cast<int>(random() % inner->field_count());
        field.fields.push_back(Borrow(inner->field(which), random));
      } else if (field.descriptor->cpp_type() != Kind::CPPTYPE_STRING && random() % 4 == 0) {
        // Operands still agree if an extent changes everywhere at once.
        const uint64_t old = field.bits;
        MutateValue(field, sites, random);
        for (const Site& other : alike) {
          if (other.field().bits == old) other.field().bits = field.bits;
        }
      } else {
        MutateValue(field, sites, random);
      }
  }
}

std::string FieldMutator::Mutate(const std::string& message, Random& random) const {
  Fields root = Parse(message, type_);
  do {
    MutateOnce(root, random);
  } while (random() % 4 == 0);
  return Serialize(root);
}

}  // namespace memfit::fuzz
