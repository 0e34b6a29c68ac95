// A constant as a graph holds it: as bytes in memory, as a seed, or as a range of a file. Its
// elements are not read or generated until they are loaded.
#ifndef MEMFIT_GRAPH_TENSOR_CONSTANT_H_
#define MEMFIT_GRAPH_TENSOR_CONSTANT_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "memfit/base/file_range.h"
#include "memfit/graph/tensor/literal.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// Pseudo-random elements, uniform in [low, high) and the same on every machine. graph.proto has the
// formula.
struct Seeded {
  uint64_t seed = 0;
  double low = 0;
  double high = 1;
};

struct Constant {
  // Bytes are row-major and little-endian. Elements of fewer than 8 bits are packed, so there are
  // type.stored_bytes() of them.
  using Elements = std::variant<absl::Cord, Seeded, FileRange>;

  TensorType type;
  Elements elements;
};

using ConstantPtr = std::shared_ptr<const Constant>;

// Makes a constant. Fails for a type past the limits, for bytes of the wrong length, and for a
// seeded range that the type cannot hold. A range of a file is read at once if it has at most
// kSmallConstantBytes.
absl::StatusOr<ConstantPtr> MakeConstant(TensorType type, Constant::Elements elements);

// Makes a constant of a copy of a tensor's elements, of which there are type.bytes() bytes.
ConstantPtr CopyToConstant(TensorType type, std::string_view elements);

// These make a constant of `numbers`, converted to the element type. There must be one number for
// each element.
ConstantPtr MakeFloats(TensorType type, std::span<const double> numbers);
ConstantPtr MakeInts(TensorType type, std::span<const int64_t> numbers);

// Constants of up to this size are always in memory, and are compared by their contents, because
// binding makes such constants anew for each plan.
inline constexpr int64_t kSmallConstantBytes = 256;

// Returns a key for deduplicating constants: the type and bytes of a small constant, or the address
// of a large one.
std::string IdentityOf(const Constant& constant);

// Returns a copy of the elements, unpacked. Fails if they are in a file that has been modified.
absl::StatusOr<Literal> Load(const Constant& constant);

// Like Load, but the result must not be written: a large constant that is in memory and aligned for
// its type is shared instead of copied.
absl::StatusOr<Literal> Lend(const ConstantPtr& constant);

// Like Load, but into `data`, which must be large enough and aligned for the elements. The constant
// must not be in a file; a small one never is.
void LoadInto(const Constant& constant, std::byte* data);

// Copies the bytes that start at `offset`, as they are stored. The constant must not be seeded.
absl::Status ReadBytes(const Constant& constant, int64_t offset, std::span<char> bytes);

// Whether the two have one type and equal bytes. False if either is seeded or cannot be read.
bool HaveEqualBytes(const Constant& a, const Constant& b);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_CONSTANT_H_
