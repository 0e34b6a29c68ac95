// The fuzzer's generic mutations: small random changes to bytes, numbers and protobuf fields, which
// leave most of a file's structure intact.
#ifndef MEMFIT_FUZZ_MUTATOR_H_
#define MEMFIT_FUZZ_MUTATOR_H_

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"

namespace memfit::fuzz {

using Random = std::mt19937_64;

template <typename Choices>
auto& OneOf(Choices& choices, Random& random) {
  return choices[random() % std::size(choices)];
}

// Returns a number derived from `number`, a small number, or one at the limit of some integer type.
int64_t MutateNumber(int64_t number, Random& random);

// Returns a floating-point number that may be ordinary, tiny, huge, infinite or NaN.
double SomeReal(Random& random);

// Changes a decimal number in `bytes` or a single byte, or repeats or drops a range.
void MutateBytes(std::string& bytes, Random& random);

// One occurrence of a field of a protobuf message, with its nested fields.
struct Field {
  const google::protobuf::FieldDescriptor* descriptor = nullptr;
  uint64_t bits = 0;  // The value of a numeric field, as it is on the wire.
  std::string bytes;
  std::vector<Field> fields;
};

// Changes, repeats, drops, moves and adds the fields of binary protobuf messages of one type.
class FieldMutator {
 public:
  // `type` must outlive this.
  explicit FieldMutator(const google::protobuf::Descriptor& type) : type_(type) {}

  // Adds the fields of `message` to a dictionary that Mutate draws from. That is how mutations get
  // valid ops, names and nodes.
  void Learn(const std::string& message);

  // Returns a well-formed mutation of `message`, without any part that cannot be parsed.
  std::string Mutate(const std::string& message, Random& random) const;

 private:
  void Learn(const std::vector<Field>& fields);
  Field Borrow(const google::protobuf::FieldDescriptor* descriptor, Random& random) const;
  void MutateOnce(std::vector<Field>& root, Random& random) const;

  const google::protobuf::Descriptor& type_;
  // The dictionary: the encoded values seen for each field. They are deduplicated, so that a rare
  // value is drawn as often as a common one.
  std::map<const google::protobuf::FieldDescriptor*, std::vector<std::string>> learnt_;
};

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_MUTATOR_H_
