// Small random changes to files, which leave most of their structure whole.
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

// A neighbour of `number`, a small one, or one at the edge of some integer type.
int64_t MutateNumber(int64_t number, Random& random);

// An ordinary, a tiny, a huge or a special one.
double SomeReal(Random& random);

// Changes a decimal number in `bytes` or a single byte, or repeats or drops a range.
void MutateBytes(std::string& bytes, Random& random);

// One occurrence of a field of a protobuf message, with what is below it.
struct Field {
  const google::protobuf::FieldDescriptor* descriptor = nullptr;
  uint64_t bits = 0;  // Of a number, as they are on the wire.
  std::string bytes;
  std::vector<Field> fields;
};

// Changes, repeats, drops, moves and adds the fields of binary protobuf messages of one type.
class FieldMutator {
 public:
  // `type` must outlive this.
  explicit FieldMutator(const google::protobuf::Descriptor& type) : type_(type) {}

  // Keeps the fields of a message, for other messages to borrow: so come ops, names and nodes.
  void Learn(const std::string& message);

  // The result is well-formed. What cannot be parsed of `message` is left out.
  std::string Mutate(const std::string& message, Random& random) const;

 private:
  void Learn(const std::vector<Field>& fields);
  Field Borrow(const google::protobuf::FieldDescriptor* descriptor, Random& random) const;
  void MutateOnce(std::vector<Field>& root, Random& random) const;

  const google::protobuf::Descriptor& type_;
  // Encoded, and each once, so that a rare value is borrowed as often as a common one.
  std::map<const google::protobuf::FieldDescriptor*, std::vector<std::string>> learnt_;
};

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_MUTATOR_H_
