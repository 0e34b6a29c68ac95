// A constant as a graph holds it. Its elements are not touched until someone loads them.
#ifndef MEMFIT_GRAPH_TENSOR_CONSTANT_H_
#define MEMFIT_GRAPH_TENSOR_CONSTANT_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "memfit/base/file_range.h"
#include "memfit/graph/tensor/literal.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// Elements drawn evenly from [low, high), the same on every machine. graph.proto has the formula.
struct Seeded {
  uint64_t seed = 0;
  double low = 0;
  double high = 1;
};

struct Constant {
  // Bytes are row-major and little-endian.
  using Elements = std::variant<absl::Cord, Seeded, FileRange>;

  TensorType type;
  Elements elements;
};

using ConstantPtr = std::shared_ptr<const Constant>;

// Refuses a type past the limits, bytes of the wrong length, and a range that the type cannot hold.
// A range of a file is read at once if it has at most kSmallConstantBytes.
absl::StatusOr<ConstantPtr> MakeConstant(TensorType type, Constant::Elements elements);

// `numbers`, converted to the element type. There must be one for each element.
ConstantPtr MakeFloats(TensorType type, std::span<const double> numbers);
ConstantPtr MakeInts(TensorType type, std::span<const int64_t> numbers);

// Binding makes constants of up to this size anew for each plan.
inline constexpr int64_t kSmallConstantBytes = 256;

// The same text for the same elements: a small constant's bytes, or else its address.
std::string IdentityOf(const Constant& constant);

// A copy of the elements. It fails if they are in a file that has been modified.
absl::StatusOr<Literal> Load(const Constant& constant);

// The same, only to read. Large ones that are in memory and aligned for their type are not copied.
absl::StatusOr<Literal> Lend(const ConstantPtr& constant);

// As Load, into memory that is large enough and aligned for the elements. It is for a constant that
// is not in a file, such as a small one.
void LoadInto(const Constant& constant, std::byte* data);

// Copies the bytes that start at `offset`, as they are stored. The constant must not be seeded.
absl::Status ReadBytes(const Constant& constant, int64_t offset, std::span<char> bytes);

// Whether the two have one type and equal bytes. False if either is seeded or cannot be read.
bool HaveEqualBytes(const Constant& a, const Constant& b);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_CONSTANT_H_
