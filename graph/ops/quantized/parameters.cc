#include "memfit/graph/ops/quantized/parameters.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Larger parameters are not read while planning.
constexpr int64_t kMaxInspectedElements = 1 << 20;

// The elements of `value`, or none if planning cannot read them.
absl::StatusOr<std::vector<double>> KnownNumbers(Builder& builder, ValueId value) {
  if (!builder.IsKnown(value) || builder.type(value).elements() > kMaxInspectedElements)
    return std::vector<double>();
  const absl::StatusOr<Literal> literal = builder.Read(value);
  if (absl::IsResourceExhausted(literal.status())) return literal.status();
  return literal.ok() ? literal->As<double>() : std::vector<double>();
}

absl::StatusOr<ValueId> Shaped(Builder& builder, const Node& node, int input,
                               const Granularity& granularity) {
  const ValueId value = node.inputs[input];
  const TensorType type = builder.type(value);
  const auto& [vector, batched] = granularity;
  if (type.elements() == 1) return builder.Reshape(value, {});
  if (!vector.empty() && type.shape == Shape{vector[0]}) return builder.Reshape(value, vector);
  if (type.rank() >= 2 && CheckBroadcastsTo("", type.shape, batched).ok()) return value;
  return Invalid("'", node.op->InputAt(input).name, "' has the shape ", ToString(type.shape),
                 ", but must have one element",
                 vector.empty() ? "" : absl::StrCat(" or the shape [", vector[0], "]"),
                 batched.empty() ? "" : absl::StrCat(", or broadcast to ", ToString(batched)));
}

absl::StatusOr<ValueId> ReadFactor(Builder& builder, const Node& node, int input,
                                   const Granularity& granularity, bool divides) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId scale, Shaped(builder, node, input, granularity));
  MEMFIT_ASSIGN_OR_RETURN(const auto numbers, KnownNumbers(builder, node.inputs[input]));
  for (const double number : numbers) {
    if (std::isfinite(number) && (number != 0 || !divides)) continue;
    return Invalid("'", node.op->InputAt(input).name, "' holds ", number,
                   ", but a scale must be finite", divides ? " and not zero" : "");
  }
  return scale;
}

}  // namespace

Granularity Granularity::PerAxis(const Shape& shape, int axis) {
  Shape vector(shape.size() - axis, 1);
  vector[0] = shape[axis];
  return {vector};
}

absl::StatusOr<ValueId> ReadScale(Builder& builder, const Node& node, int input,
                                  const Granularity& granularity) {
  return ReadFactor(builder, node, input, granularity, /*divides=*/false);
}

absl::StatusOr<ValueId> ReadDivisor(Builder& builder, const Node& node, int input,
                                    const Granularity& granularity) {
  return ReadFactor(builder, node, input, granularity, /*divides=*/true);
}

absl::StatusOr<ValueId> ReadZeroPoint(Builder& builder, const Node& node, int input, DType dtype,
                                      const Granularity& granularity) {
  const ValueId given = node.inputs[input];
  if (!given) return builder.Scalar(dtype, 0);
  MEMFIT_RETURN_IF_ERROR(
      CheckDType(node.op->InputAt(input).name, builder.type(given).dtype, dtype));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId zero_point, Shaped(builder, node, input, granularity));
  if (builder.type(zero_point).rank() == 0) return zero_point;
  MEMFIT_ASSIGN_OR_RETURN(const auto numbers, KnownNumbers(builder, given));
  const bool uniform = !numbers.empty() && std::isfinite(numbers[0]) &&
                       std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end();
  return uniform ? builder.Scalar(dtype, numbers[0]) : zero_point;
}

absl::StatusOr<ValueId> DequantizeInput(Builder& builder, const Node& node, int input) {
  const ValueId x = node.inputs[input];
  MEMFIT_ASSIGN_OR_RETURN(const ValueId scale, ReadScale(builder, node, input + 1));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId zero_point,
                          ReadZeroPoint(builder, node, input + 2, builder.type(x).dtype));
  return builder.Emit("Dequantize", {x, builder.Cast(scale, DType::kFloat32), zero_point});
}

absl::StatusOr<Values> QuantizeResult(Builder& builder, const Node& node, ValueId value, int scale,
                                      DType dtype) {
  if (const ValueId given = node.inputs[scale + 1]) dtype = builder.type(given).dtype;
  MEMFIT_ASSIGN_OR_RETURN(const ValueId divisor, ReadDivisor(builder, node, scale));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId zero_point, ReadZeroPoint(builder, node, scale + 1, dtype));
  return Values{
      builder.Emit("Quantize", {value, builder.Cast(divisor, DType::kFloat32), zero_point})};
}

absl::Status CheckDType(std::string_view name, DType dtype, DType expected) {
  if (dtype == expected) return absl::OkStatus();
  return Invalid("'", name, "' is ", Name(dtype), ", but must be ", Name(expected));
}

}  // namespace memfit
