// A tensor's element type and shape.
#ifndef MEMFIT_GRAPH_TENSOR_TENSOR_TYPE_H_
#define MEMFIT_GRAPH_TENSOR_TENSOR_TYPE_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "memfit/graph/tensor/dtype.h"
#include "memfit/graph/tensor/scalar.h"

namespace memfit {

using Shape = absl::InlinedVector<int64_t, 6>;

inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 48;

// The product of `extents`: 1 for a scalar.
int64_t ElementCount(std::span<const int64_t> extents);

// Formats a shape, as in "[1,3,224,224]".
std::string ToString(std::span<const int64_t> extents);

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  int rank() const { return shape.size(); }
  int64_t elements() const { return ElementCount(shape); }
  int64_t bytes() const { return elements() * ByteWidth(dtype); }

  // The size in a file or a constant, where elements of fewer than 8 bits are packed.
  int64_t stored_bytes() const { return (elements() * BitWidth(dtype) + 7) / 8; }

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

// Formats a type, as in "float32[1,3,224,224]".
std::string ToString(const TensorType& type);

// Refuses negative extents and types past the limits. Arithmetic on the sizes and strides of a type
// that passes cannot overflow.
absl::Status CheckLimits(const TensorType& type);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_TENSOR_TYPE_H_
