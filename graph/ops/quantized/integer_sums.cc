#include "memfit/graph/ops/quantized/integer_sums.h"

#include <utility>

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Returns `parameter` as a scalar if it has one element, and as a vector if it varies only along
// its last axis.
ValueId WithoutLeadingAxes(Builder& builder, ValueId parameter) {
  const TensorType type = builder.type(parameter);
  if (type.elements() == 1) return builder.Reshape(parameter, {});
  return type.elements() == type.shape.back() ? builder.Reshape(parameter, {type.elements()})
                                              : parameter;
}

// Returns a parameter of each channel with `axes` axes of extent 1 after it, or as a scalar.
ValueId AlongChannels(Builder& builder, ValueId parameter, int axes) {
  const int64_t count = builder.type(parameter).elements();
  return builder.Reshape(parameter, count == 1 ? Shape() : ConcatShapes({{count}, Shape(axes, 1)}));
}

// Multiplies by the two scales at once, unless their product would be as large as the sums.
ValueId Rescaled(Builder& builder, ValueId sums, ValueId first, ValueId second) {
  const ValueId wide = builder.Cast(sums, DType::kFloat32);
  first = builder.Cast(first, DType::kFloat32);
  second = builder.Cast(second, DType::kFloat32);
  if (builder.type(first).rank() > 0 && builder.type(second).rank() > 0)
    return builder.Emit("Mul", {builder.Emit("Mul", {wide, second}), first});
  return builder.Emit("Mul", {wide, builder.Emit("Mul", {first, second})});
}

}  // namespace

Shape RowParameters(const Shape& a, const Shape& b) {
  if (a.size() < 2 || b.size() < 2) return {};
  return ConcatShapes({Part(a, 0, a.size() - 1), {1}});
}

Shape ColumnParameters(const Shape& a, const Shape& b) {
  if (b.size() < 2) return {};
  return ConcatShapes({a.size() < 2 ? Shape() : Part(b, 0, b.size() - 2), {1, b.back()}});
}

// QuantizedMatMul takes one zero point for A and one for each column of B. Any other is left out of
// it, and its product with the other operand's sums along the depth is subtracted afterwards.
ValueId MatMulSums(Builder& builder, const QuantizedTensor& a, const QuantizedTensor& b) {
  const TensorType left = builder.type(a.elements), right = builder.type(b.elements);
  const ValueId a_zero = WithoutLeadingAxes(builder, a.zero_point),
                b_zero = WithoutLeadingAxes(builder, b.zero_point);
  const bool corrects_a = builder.type(a_zero).rank() > 0,
             corrects_b = builder.type(b_zero).rank() > 1;
  const ValueId a_kept = corrects_a ? builder.Scalar(left.dtype, 0) : a_zero,
                b_kept = corrects_b ? builder.Scalar(right.dtype, 0) : b_zero;
  ValueId sums = builder.Emit("QuantizedMatMul", {a.elements, b.elements, a_kept, b_kept});
  if (!builder.status().ok() || (!corrects_a && !corrects_b)) return sums;

  const int64_t depth = left.shape.back();
  const ValueId zero = builder.Scalar(DType::kInt8, 0);
  const auto ones = [&](const Shape& shape) {
    return builder.Emit("Expand", {builder.Scalar(DType::kInt8, 1)}, {{"shape", shape}});
  };
  const auto less_product = [&](ValueId from, ValueId zero_point, ValueId factor) {
    return builder.Emit(
        "Sub", {from, builder.Emit("Mul", {builder.Cast(zero_point, DType::kInt32), factor})});
  };
  if (corrects_a) {
    const ValueId column_sums =
        builder.Emit("QuantizedMatMul", {ones({1, depth}), b.elements, zero, b_kept});
    sums = less_product(sums, a.zero_point, column_sums);
  }
  if (corrects_b) {
    ValueId row_sums =
        builder.Emit("QuantizedMatMul", {a.elements, ones({depth, 1}), a_kept, zero});
    if (corrects_a) {
      const ValueId count = builder.Cast(builder.Scalar(DType::kInt64, depth), DType::kInt32);
      row_sums = less_product(row_sums, a.zero_point, count);
    }
    sums = less_product(sums, b.zero_point, row_sums);
  }
  return sums;
}

ValueId ConvSums(Builder& builder, const QuantizedTensor& x, const QuantizedTensor& w,
                 Attributes attributes) {
  return builder.Emit("QuantizedConv",
                      {x.elements, w.elements, builder.Reshape(x.zero_point, {}),
                       AlongChannels(builder, w.zero_point, 0)},
                      std::move(attributes));
}

ValueId IntegerMatMul(Builder& builder, const QuantizedTensor& a, const QuantizedTensor& b) {
  const ValueId a_scale = WithoutLeadingAxes(builder, a.scale),
                b_scale = WithoutLeadingAxes(builder, b.scale);
  return Rescaled(builder, MatMulSums(builder, a, b), a_scale, b_scale);
}

ValueId IntegerConv(Builder& builder, const QuantizedTensor& x, const QuantizedTensor& w,
                    ValueId bias, Attributes attributes) {
  const ValueId sums = ConvSums(builder, x, w, std::move(attributes));
  if (!builder.status().ok()) return {};
  const int spatial = builder.type(sums).rank() - 2;
  const ValueId x_scale = builder.Reshape(x.scale, {}),
                w_scale = AlongChannels(builder, w.scale, spatial);
  if (bias) bias = AlongChannels(builder, bias, spatial);
  const ValueId result = Rescaled(builder, sums, x_scale, w_scale);
  return bias ? builder.Emit("Add", {result, bias}) : result;
}

}  // namespace memfit
