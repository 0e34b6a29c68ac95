// Reads and checks the scales and zero points that a file gives to a quantised op.
#ifndef MEMFIT_GRAPH_OPS_QUANTIZED_PARAMETERS_H_
#define MEMFIT_GRAPH_OPS_QUANTIZED_PARAMETERS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/graph/op.h"

namespace memfit {

inline constexpr TypeSet kBytes = SetOf(DType::kInt8, DType::kUint8);
inline constexpr TypeSet kNibbles = SetOf(DType::kInt4, DType::kUint4);
inline constexpr TypeSet kHalves = SetOf(DType::kFloat16, DType::kBFloat16);
inline constexpr TypeSet kSubBytes =
    kNibbles | SetOf(DType::kInt2, DType::kUint2, DType::kFloat4E2M1);

// The types that Quantize makes. Dequantize also reads int32, which biases are stored in.
inline constexpr TypeSet kQuantized =
    kBytes | kSubBytes | kFloat8s | SetOf(DType::kInt16, DType::kUint16);
inline constexpr TypeSet kDequantized = kQuantized | SetOf(DType::kInt32);

constexpr bool IsOneOf(DType dtype, TypeSet types) { return (SetOf(dtype) & types) != 0; }

// The shapes that a parameter may have. One element is always allowed, and means per tensor.
struct Granularity {
  static Granularity PerAxis(const Shape& shape, int axis);

  // If not empty, a vector of `vector[0]` elements is allowed, and is reshaped to `vector`.
  Shape vector;
  // If not empty, a tensor of rank 2 or more that broadcasts to this is allowed.
  Shape batched;
};

// These return the node's `input`, shaped to broadcast; one element becomes a scalar. They refuse
// a known scale that is not finite, and a known divisor that is zero.
absl::StatusOr<ValueId> ReadScale(Builder& builder, const Node& node, int input,
                                  const Granularity& granularity = {});
absl::StatusOr<ValueId> ReadDivisor(Builder& builder, const Node& node, int input,
                                    const Granularity& granularity = {});

// Likewise for the zero point of a tensor of `dtype`. An omitted one is 0, and known ones that are
// all equal become a scalar.
absl::StatusOr<ValueId> ReadZeroPoint(Builder& builder, const Node& node, int input, DType dtype,
                                      const Granularity& granularity = {});

// Dequantises the node's `input` to float32 by the per-tensor scale and zero point that follow it.
absl::StatusOr<ValueId> DequantizeInput(Builder& builder, const Node& node, int input);

// Quantises the float32 `value` by the node's per-tensor input `scale` and the zero point that
// follows it. The result has the zero point's type, or `dtype` if that is omitted.
absl::StatusOr<Values> QuantizeResult(Builder& builder, const Node& node, ValueId value, int scale,
                                      DType dtype = DType::kUint8);

absl::Status CheckDType(std::string_view name, DType dtype, DType expected);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_QUANTIZED_PARAMETERS_H_
