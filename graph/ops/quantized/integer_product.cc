// The matrix products and convolutions of 8-bit integers that ONNX and ONNX Runtime define.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/channels_last.h"
#include "memfit/graph/ops/quantized/integer_sums.h"
#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/ops/window.h"

namespace memfit {
namespace {

constexpr int kNoScale = -1;

// An operand's elements, and the positions of its parameters among the node's inputs.
struct OperandInputs {
  ValueId elements;
  int scale, zero_point;
};

using Factors = std::pair<QuantizedTensor, QuantizedTensor>;

absl::StatusOr<QuantizedTensor> ReadOperand(Builder& builder, const Node& node,
                                            const OperandInputs& inputs,
                                            const Granularity& granularity = {}) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  QuantizedTensor tensor = {inputs.elements};
  if (inputs.scale != kNoScale) {
    MEMFIT_ASSIGN_OR_RETURN(tensor.scale, ReadScale(builder, node, inputs.scale, granularity));
  }
  MEMFIT_ASSIGN_OR_RETURN(tensor.zero_point,
                          ReadZeroPoint(builder, node, inputs.zero_point,
                                        builder.type(inputs.elements).dtype, granularity));
  return tensor;
}

// The right operand of a product with `left`. It may be quantised per column.
absl::StatusOr<QuantizedTensor> ReadColumns(Builder& builder, const Node& node, ValueId left,
                                            const OperandInputs& inputs) {
  const Shape shape =
      ColumnParameters(builder.type(left).shape, builder.type(inputs.elements).shape);
  return ReadOperand(builder, node, inputs,
                     {shape.empty() ? shape : Part(shape, shape.size() - 1, shape.size()), shape});
}

absl::StatusOr<Factors> ReadMatrices(Builder& builder, const Node& node, const OperandInputs& a,
                                     const OperandInputs& b) {
  const Shape rows = RowParameters(builder.type(a.elements).shape, builder.type(b.elements).shape);
  Factors factors;
  MEMFIT_ASSIGN_OR_RETURN(
      factors.first,
      ReadOperand(builder, node, a,
                  {rows.empty() ? rows : Part(rows, rows.size() - 2, rows.size()), rows}));
  MEMFIT_ASSIGN_OR_RETURN(factors.second, ReadColumns(builder, node, a.elements, b));
  return factors;
}

absl::StatusOr<Factors> ReadImageAndFilters(Builder& builder, const Node& node,
                                            const OperandInputs& x, const OperandInputs& w) {
  const TensorType filters = builder.type(w.elements);
  MEMFIT_RETURN_IF_ERROR(CheckRank(filters, 3, 5));
  Factors factors;
  MEMFIT_ASSIGN_OR_RETURN(factors.first, ReadOperand(builder, node, x));
  MEMFIT_ASSIGN_OR_RETURN(factors.second, ReadOperand(builder, node, w, {{filters.shape[0]}}));
  return factors;
}

// An int32 bias is in units of the product of the two scales.
ValueId DequantizedBias(Builder& builder, ValueId bias, const Factors& factors) {
  const ValueId scale = builder.Emit("Mul", {builder.Cast(factors.first.scale, DType::kFloat32),
                                             builder.Cast(factors.second.scale, DType::kFloat32)});
  return builder.Emit("Dequantize", {bias, scale, builder.Scalar(DType::kInt32, 0)});
}

absl::StatusOr<Values> ExpandMatMulInteger(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(
      const Factors factors,
      ReadMatrices(builder, node, {node.inputs[0], kNoScale, 2}, {node.inputs[1], kNoScale, 3}));
  return Values{MatMulSums(builder, factors.first, factors.second)};
}

absl::StatusOr<Values> ExpandConvInteger(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Factors factors,
                          ReadImageAndFilters(builder, node, {node.inputs[0], kNoScale, 2},
                                              {node.inputs[1], kNoScale, 3}));
  return Values{ConvSums(builder, factors.first, factors.second, node.attributes)};
}

// Only 8-bit integers have exact sums, so 8-bit floats are multiplied in float32.
absl::StatusOr<Values> ExpandQLinearMatMul(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Factors factors, ReadMatrices(builder, node, {node.inputs[0], 1, 2},
                                                              {node.inputs[3], 4, 5}));
  const auto& [a, b] = factors;
  const bool floats =
      IsFloat(builder.type(a.elements).dtype) || IsFloat(builder.type(b.elements).dtype);
  const ValueId product =
      floats ? builder.Emit("MatMul", {Dequantized(builder, a), Dequantized(builder, b)})
             : IntegerMatMul(builder, a, b);
  return QuantizeResult(builder, node, product, 6);
}

absl::StatusOr<Values> ExpandQLinearConv(Builder& builder, const Node& node) {
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const ImageOrder order,
                          TakeImageOrder(builder.type(node.inputs[0]), attributes));
  MEMFIT_ASSIGN_OR_RETURN(
      const Factors factors,
      ReadImageAndFilters(builder, node, {builder.Transpose(node.inputs[0], order.before), 1, 2},
                          {node.inputs[3], 4, 5}));
  ValueId bias = node.inputs[8];
  if (bias) {
    MEMFIT_RETURN_IF_ERROR(
        CheckShape("B", builder.type(bias).shape, {builder.type(node.inputs[3]).shape[0]}));
    bias = DequantizedBias(builder, bias, factors);
  }
  MEMFIT_ASSIGN_OR_RETURN(
      const Values result,
      QuantizeResult(builder, node,
                     IntegerConv(builder, factors.first, factors.second, bias, attributes), 6));
  return Values{builder.Transpose(result[0], order.after)};
}

// Without `y_scale` the result is float32.
absl::StatusOr<Values> ExpandQGemm(Builder& builder, const Node& node) {
  const auto matrix = [&](int input, std::string_view flag) -> absl::StatusOr<ValueId> {
    const ValueId value = node.inputs[input];
    MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(value), 2, 2));
    return node.attributes.Int(flag) != 0 ? builder.Transpose(value, {1, 0}) : value;
  };
  MEMFIT_ASSIGN_OR_RETURN(const ValueId a, matrix(0, "transA"));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId b, matrix(3, "transB"));
  Factors factors;
  MEMFIT_ASSIGN_OR_RETURN(factors.first, ReadOperand(builder, node, {a, 1, 2}));
  MEMFIT_ASSIGN_OR_RETURN(factors.second, ReadColumns(builder, node, a, {b, 4, 5}));
  if (const float alpha = node.attributes.Float("alpha"); alpha != 1) {
    factors.first.scale =
        builder.Emit("Mul", {factors.first.scale, builder.Scalar(DType::kFloat32, alpha)});
  }
  ValueId result = IntegerMatMul(builder, factors.first, factors.second);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (const ValueId bias = node.inputs[6]) {
    MEMFIT_RETURN_IF_ERROR(
        CheckBroadcastsTo("C", builder.type(bias).shape, builder.type(result).shape));
    result = builder.Emit("Add", {result, DequantizedBias(builder, bias, factors)});
  }
  if (node.inputs[7]) return QuantizeResult(builder, node, result, 7, builder.type(a).dtype);
  if (node.inputs[8]) return Invalid("it has a 'y_zero_point', but no 'y_scale'");
  return Values{result};
}

// The product of `factors` plus the optional float `bias`, in the type of the right one's scale.
absl::StatusOr<Values> BiasedProduct(Builder& builder, const Factors& factors, ValueId bias) {
  ValueId result = IntegerMatMul(builder, factors.first, factors.second);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (bias) {
    MEMFIT_RETURN_IF_ERROR(
        CheckBroadcastsTo("bias", builder.type(bias).shape, builder.type(result).shape));
    result = builder.Emit("Add", {result, builder.Cast(bias, DType::kFloat32)});
  }
  const DType dtype = builder.type(factors.second.scale).dtype;
  return Values{IsHalf(dtype) ? builder.Narrow(result, dtype) : result};
}

absl::StatusOr<Values> ExpandMatMulIntegerToFloat(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Factors factors, ReadMatrices(builder, node, {node.inputs[0], 2, 4},
                                                              {node.inputs[1], 3, 5}));
  return BiasedProduct(builder, factors, node.inputs[6]);
}

absl::StatusOr<Values> ExpandDynamicQuantizeMatMul(Builder& builder, const Node& node) {
  const Values a = builder.EmitMany("DynamicQuantizeLinear", {node.inputs[0]}, {}, 3);
  MEMFIT_ASSIGN_OR_RETURN(const QuantizedTensor b,
                          ReadColumns(builder, node, a[0], {node.inputs[1], 2, 3}));
  return BiasedProduct(builder, {{a[0], a[1], a[2]}, b}, node.inputs[4]);
}

}  // namespace

std::vector<Op> IntegerProductOps() {
  constexpr TypeSet kFloat32 = SetOf(DType::kFloat32), kInt32 = SetOf(DType::kInt32);
  constexpr TypeSet kScales = kFloat32 | kHalves, kOperands = kBytes | kFloat8s;
  const auto bytes = [](std::string_view name) { return TypedInput(name, kBytes); };
  const auto optional = [](std::string_view name) { return OptionalInput(name, kBytes); };
  const std::vector<AttributeSpec> window =
      WindowAttributes({{"group", 1}, Optional<Ints>("kernel_shape")});
  const Op conv = {.name = "QLinearConv",
                   .types = kFloat32,
                   .inputs = {bytes("x"),
                              {"x_scale"},
                              bytes("x_zero_point"),
                              bytes("w"),
                              {"w_scale"},
                              bytes("w_zero_point"),
                              {"y_scale"},
                              bytes("y_zero_point"),
                              OptionalInput("B", kInt32)},
                   .attributes = window,
                   .expand = ExpandQLinearConv};
  Op conv_in_any_order = conv;
  conv_in_any_order.name = "com.microsoft.QLinearConv";
  conv_in_any_order.attributes.push_back({"channels_last", 0});
  return {
      conv,
      conv_in_any_order,
      {.name = "MatMulInteger",
       .inputs = {bytes("A"), bytes("B"), optional("a_zero_point"), optional("b_zero_point")},
       .expand = ExpandMatMulInteger},
      {.name = "ConvInteger",
       .inputs = {bytes("x"), bytes("w"), optional("x_zero_point"), optional("w_zero_point")},
       .attributes = window,
       .expand = ExpandConvInteger},
      {.name = "QLinearMatMul",
       .types = kScales,
       .inputs = {TypedInput("a", kOperands),
                  {"a_scale"},
                  TypedInput("a_zero_point", kOperands),
                  TypedInput("b", kOperands),
                  {"b_scale"},
                  TypedInput("b_zero_point", kOperands),
                  {"y_scale"},
                  TypedInput("y_zero_point", kOperands)},
       .expand = ExpandQLinearMatMul},
      {.name = "com.microsoft.QGemm",
       .types = kFloat32,
       .inputs = {bytes("A"),
                  {"a_scale"},
                  optional("a_zero_point"),
                  bytes("B"),
                  {"b_scale"},
                  optional("b_zero_point"),
                  OptionalInput("C", kInt32),
                  OptionalInput("y_scale"),
                  optional("y_zero_point")},
       .attributes = {{"alpha", 1.0f}, {"transA", 0}, {"transB", 0}},
       .expand = ExpandQGemm},
      {.name = "com.microsoft.MatMulIntegerToFloat",
       .types = kScales,
       .inputs = {bytes("A"),
                  bytes("B"),
                  {"a_scale"},
                  {"b_scale"},
                  optional("a_zero_point"),
                  optional("b_zero_point"),
                  OptionalInput("bias")},
       .expand = ExpandMatMulIntegerToFloat},
      {.name = "com.microsoft.DynamicQuantizeMatMul",
       .types = kFloat32,
       .inputs = {{"A"}, bytes("B"), {"b_scale"}, optional("b_zero_point"), OptionalInput("bias")},
       .expand = ExpandDynamicQuantizeMatMul},
  };
}

}  // namespace memfit
