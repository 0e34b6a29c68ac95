// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/ops/quantized/quantized_tensor.h"

namespace memfit {
namespace {

// The type that the attribute `name` gives, or `otherwise` if it is 0.
absl::StatusOr<DType> ReadDType(const Node& node, std::string_view name, TypeSet allowed,
                                DType otherwise) {
  const int64_t number = node.attributes.Int(name);
  if (number == 0) return otherwise;
  const std::optional<DType> dtype = DTypeFromNumber(number);
  if (dtype && IsOneOf(*dtype, allowed)) return *dtype;
  return Invalid("'", name, "' is ", number, ", which is not a type that it supports");
}

absl::StatusOr<QuantizedTensor> ReadBlocks(Builder& builder, const Node& node, int axis,
                                           DType dtype) {
  QuantizedTensor tensor = {node.inputs[0], node.inputs[1], node.inputs[2], axis};
  Shape blocks = builder.type(tensor.elements).shape;
  tensor.block_size =
      std::min(node.attributes.Int("block_size"), std::max<int64_t>(blocks[axis], 1));
  blocks[axis] = CeilDiv(blocks[axis], tensor.block_size);
  MEMFIT_RETURN_IF_ERROR(
      At(CheckShape(node.op->inputs[1].name, builder.type(tensor.scale).shape, blocks),
         "with a 'block_size' of ", node.attributes.Int("block_size"), " along axis ", axis));
  if (!tensor.zero_point) tensor.zero_point = builder.Scalar(dtype, 0);
  MEMFIT_RETURN_IF_ERROR(
      CheckDType(node.op->inputs[2].name, builder.type(tensor.zero_point).dtype, dtype));
  return tensor;
}

// The node's first input, with the parameters of a quantised tensor of `dtype`. `read_scale` is
// ReadScale or ReadDivisor.
absl::StatusOr<QuantizedTensor> ReadOperands(Builder& builder, const Node& node, DType dtype,
                                             decltype(ReadScale)& read_scale) {
  const TensorType x = builder.type(node.inputs[0]), scale = builder.type(node.inputs[1]),
                   zero_point = builder.type(node.inputs[2]);
  const int64_t block_size = node.attributes.Int("block_size");
  if (block_size < 0) return Invalid("'block_size' is ", block_size, ", but must not be negative");
  if (node.inputs[2] && (scale.elements() != 1 || zero_point.elements() != 1))
    MEMFIT_RETURN_IF_ERROR(CheckShape(node.op->inputs[2].name, zero_point.shape, scale.shape));
  Granularity granularity;
  if (scale.elements() != 1 || (scale.rank() > 1 && block_size > 0)) {
    Attributes attributes = node.attributes;
    MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, x.rank()));
    if (block_size > 0) return ReadBlocks(builder, node, axis, dtype);
    granularity = Granularity::PerAxis(x.shape, axis);
  }
  QuantizedTensor tensor = {node.inputs[0]};
  MEMFIT_ASSIGN_OR_RETURN(tensor.scale, read_scale(builder, node, 1, granularity));
  MEMFIT_ASSIGN_OR_RETURN(tensor.zero_point, ReadZeroPoint(builder, node, 2, dtype, granularity));
  return tensor;
}

// Makes block parameters broadcast. Whole blocks get an axis of their own; otherwise each element
// gets its own parameters.
QuantizedTensor WithoutBlocks(Builder& builder, QuantizedTensor tensor) {
  const Shape shape = builder.type(tensor.elements).shape;
  const int64_t extent = shape[tensor.axis], size = std::exchange(tensor.block_size, 0);
  const bool whole = extent % size == 0 && shape.size() < kMaxRank;
  const auto split = [&](ValueId value, int64_t inner) {
    return builder.Reshape(value, ConcatShapes({Part(shape, 0, tensor.axis),
                                                {extent / size, inner},
                                                Part(shape, tensor.axis + 1, shape.size())}));
  };
  for (ValueId* parameter : {&tensor.scale, &tensor.zero_point}) {
    if (builder.type(*parameter).rank() == 0) continue;
    *parameter = whole ? split(*parameter, 1)
                       : RepeatedOverBlocks(builder, *parameter, tensor.axis, size, extent);
  }
  if (whole) tensor.elements = split(tensor.elements, size);
  return tensor;
}

absl::StatusOr<Values> ExpandQuantizeLinear(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  const DType given = node.inputs[2] ? builder.type(node.inputs[2]).dtype : DType::kUint8;
  MEMFIT_ASSIGN_OR_RETURN(const DType dtype, ReadDType(node, "output_dtype", kQuantized, given));
  const bool alike = IsFloat(input.dtype) && input.dtype == builder.type(node.inputs[1]).dtype;
  MEMFIT_ASSIGN_OR_RETURN(const DType precision, ReadDType(node, "precision", kFloats,
                                                           alike ? input.dtype : DType::kFloat32));
  MEMFIT_ASSIGN_OR_RETURN(QuantizedTensor tensor, ReadOperands(builder, node, dtype, ReadDivisor));
  if (tensor.blocked()) tensor = WithoutBlocks(builder, tensor);
  ValueId x = builder.Cast(tensor.elements, precision),
          scale = builder.Cast(tensor.scale, precision);
  // Binding computes half-precision nodes in float32, so a rounding that the file asks for must be
  // spelt out.
  if (node.attributes.Int("precision") != 0 && IsHalf(precision)) {
    x = builder.Cast(builder.Emit("Div", {builder.Cast(x, DType::kFloat32),
                                          builder.Cast(scale, DType::kFloat32)}),
                     precision);
    scale = builder.Scalar(precision, 1);
  }
  const ValueId result = builder.Emit("Quantize", {x, scale, tensor.zero_point},
                                      {{"saturate", node.attributes.Int("saturate")}});
  return Values{builder.Reshape(result, input.shape)};
}

absl::StatusOr<Values> ExpandDequantizeLinear(Builder& builder, const Node& node) {
  const DType scale = builder.type(node.inputs[1]).dtype;
  MEMFIT_ASSIGN_OR_RETURN(
      const DType dtype,
      ReadDType(node, "output_dtype", kFloats, IsOneOf(scale, kFloats) ? scale : DType::kFloat32));
  MEMFIT_ASSIGN_OR_RETURN(
      const QuantizedTensor tensor,
      ReadOperands(builder, node, builder.type(node.inputs[0]).dtype, ReadScale));
  return Values{IsHalf(dtype) ? builder.Narrow(Dequantized(builder, tensor), dtype)
                              : Dequantized(builder, tensor, dtype)};
}

// Maps the range of the input, extended to include zero, onto that of uint8.
absl::StatusOr<Values> ExpandDynamicQuantizeLinear(Builder& builder, const Node& node) {
  const ValueId x = node.inputs[0];
  const auto number = [&](double n) { return builder.Scalar(DType::kFloat32, n); };
  const auto extreme = [&](std::string_view reduction, std::string_view op) {
    return builder.Emit(op, {builder.Emit(reduction, {x}, {{"keepdims", 0}}), number(0)});
  };
  const ValueId low = extreme("ReduceMin", "Min"), high = extreme("ReduceMax", "Max");
  const ValueId step = builder.Emit("Div", {builder.Emit("Sub", {high, low}), number(255)});
  const ValueId scale =
      builder.Emit("Where", {builder.Emit("Equal", {step, number(0)}), number(1), step});
  const ValueId zero_point = builder.Emit(
      "Quantize", {builder.Emit("Neg", {low}), scale, builder.Scalar(DType::kUint8, 0)});
  return Values{builder.Emit("Quantize", {x, scale, zero_point}), scale, zero_point};
}

Op QuantizeLinear(std::string_view name) {
  constexpr TypeSet kInputs = kFloats | SetOf(DType::kInt32);
  return {.name = name,
          .inputs = {TypedInput("x", kInputs),
                     TypedInput("y_scale", kInputs | SetOf(DType::kFloat8E8M0)),
                     OptionalInput("y_zero_point", kQuantized)},
          .attributes = {{"axis", 1},
                         {"block_size", 0},
                         {"output_dtype", 0},
                         {"precision", 0},
                         {"saturate", 1}},
          .expand = ExpandQuantizeLinear};
}

Op DequantizeLinear(std::string_view name) {
  return {.name = name,
          .inputs = {TypedInput("x", kDequantized),
                     TypedInput("x_scale", kFloats | SetOf(DType::kFloat8E8M0)),
                     OptionalInput("x_zero_point", kDequantized)},
          .attributes = {{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}},
          .expand = ExpandDequantizeLinear};
}

}  // namespace

std::vector<Op> QuantizeLinearOps() {
  return {
      QuantizeLinear("QuantizeLinear"),
      QuantizeLinear("com.microsoft.QuantizeLinear"),
      DequantizeLinear("DequantizeLinear"),
      DequantizeLinear("com.microsoft.DequantizeLinear"),
      {.name = "DynamicQuantizeLinear",
       .types = SetOf(DType::kFloat32),
       .inputs = {{"x"}},
       .max_outputs = 3,
       .expand = ExpandDynamicQuantizeLinear},
  };
}

}  // namespace memfit
