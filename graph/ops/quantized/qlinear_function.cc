// ONNX Runtime's quantised forms of float ops other than products. Most dequantise their inputs,
// apply the float op and quantise its result; fusion keeps the floats out of memory.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/channels_last.h"
#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/ops/window.h"

namespace memfit {
namespace {

constexpr std::string_view kPrefix = "com.microsoft.QLinear";
constexpr TypeSet kFloat32 = SetOf(DType::kFloat32);

// The inputs are each operand with its scale and its zero point, and then those of the result.
absl::StatusOr<Values> ExpandInFloat(Builder& builder, const Node& node) {
  const TensorType first = builder.type(node.inputs[0]);
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const ImageOrder order, TakeImageOrder(first, attributes));
  const int result_scale = node.inputs.size() - 2;
  Values operands;
  for (int input = 0; input < result_scale; input += 3) {
    MEMFIT_ASSIGN_OR_RETURN(const ValueId operand, DequantizeInput(builder, node, input));
    operands.push_back(builder.Transpose(operand, order.before));
  }
  const ValueId result = builder.Emit(node.op->name.substr(kPrefix.size()), operands, attributes);
  return QuantizeResult(builder, node, builder.Transpose(result, order.after), result_scale,
                        first.dtype);
}

// `opset` tells which of ONNX's two definitions of Softmax is meant.
absl::StatusOr<Values> ExpandSoftmax(Builder& builder, const Node& node) {
  Node softmax = node;
  softmax.attributes.Set("trailing", node.attributes.Int("opset") < 13 ? 1 : 0);
  softmax.attributes.Erase("opset");
  return ExpandInFloat(builder, softmax);
}

absl::StatusOr<Values> ExpandWhere(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId x, DequantizeInput(builder, node, 1));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId y, DequantizeInput(builder, node, 4));
  return QuantizeResult(builder, node, builder.Emit("Where", {node.inputs[0], x, y}), 7);
}

absl::StatusOr<Values> ExpandConcat(Builder& builder, const Node& node) {
  if (node.inputs.size() % 3 != 2)
    return Invalid("each of its 'inputs' must be followed by a scale and a zero point");
  Values parts;
  for (size_t input = 2; input < node.inputs.size(); input += 3) {
    MEMFIT_RETURN_IF_ERROR(CheckDType("inputs", builder.type(node.inputs[input]).dtype,
                                      builder.type(node.inputs[1]).dtype));
    MEMFIT_RETURN_IF_ERROR(CheckDType("the scale of an input",
                                      builder.type(node.inputs[input + 1]).dtype, DType::kFloat32));
    MEMFIT_ASSIGN_OR_RETURN(const ValueId part, DequantizeInput(builder, node, input));
    MEMFIT_ASSIGN_OR_RETURN(const Values requantized, QuantizeResult(builder, node, part, 0));
    parts.push_back(requantized[0]);
  }
  return Values{builder.Emit("Concat", parts, node.attributes)};
}

absl::StatusOr<Values> ExpandNhwcMaxPool(Builder& builder, const Node& node) {
  Attributes channels_last = {{"channels_last", 1}};
  MEMFIT_ASSIGN_OR_RETURN(const ImageOrder order,
                          TakeImageOrder(builder.type(node.inputs[0]), channels_last));
  const ValueId image = builder.Transpose(node.inputs[0], order.before);
  return Values{builder.Transpose(builder.Emit("MaxPool", {image}, node.attributes), order.after)};
}

// The inputs are those of the float op, then the scales of its five tables, then their zero points.
absl::StatusOr<Values> ExpandEmbedLayerNormalization(Builder& builder, const Node& node) {
  constexpr int kFirstTable = 2, kTables = 5, kFirstScale = 8;
  Values inputs(node.inputs.begin(), node.inputs.begin() + kFirstScale);
  for (int i = 0; i < kTables; ++i) {
    ValueId& table = inputs[kFirstTable + i];
    if (!table) continue;
    if (!node.inputs[kFirstScale + i])
      return Invalid("the input '", node.op->inputs[kFirstScale + i].name, "' is missing");
    MEMFIT_ASSIGN_OR_RETURN(const ValueId scale, ReadScale(builder, node, kFirstScale + i));
    MEMFIT_ASSIGN_OR_RETURN(
        const ValueId zero_point,
        ReadZeroPoint(builder, node, kFirstScale + kTables + i, builder.type(table).dtype));
    table = builder.Emit("Dequantize", {table, scale, zero_point});
  }
  return builder.EmitMany("com.microsoft.EmbedLayerNormalization", inputs, node.attributes,
                          node.outputs.size());
}

InputSpec Scale(std::string_view name) { return TypedInput(name, kFloat32); }

Op Unary(std::string_view name, std::vector<AttributeSpec> attributes = {},
         decltype(Op::expand) expand = ExpandInFloat) {
  return {.name = name,
          .types = kBytes,
          .inputs = {{"X"},
                     Scale("X_scale"),
                     OptionalInput("X_zero_point"),
                     Scale("Y_scale"),
                     OptionalInput("Y_zero_point")},
          .attributes = std::move(attributes),
          .expand = expand};
}

Op Binary(std::string_view name) {
  return {.name = name,
          .types = kBytes,
          .inputs = {{"A"},
                     Scale("A_scale"),
                     OptionalInput("A_zero_point"),
                     {"B"},
                     Scale("B_scale"),
                     OptionalInput("B_zero_point"),
                     Scale("C_scale"),
                     OptionalInput("C_zero_point")},
          .expand = ExpandInFloat};
}

}  // namespace

std::vector<Op> QLinearFunctionOps() {
  return {
      Binary("com.microsoft.QLinearAdd"),
      Binary("com.microsoft.QLinearMul"),
      Unary("com.microsoft.QLinearSigmoid"),
      Unary("com.microsoft.QLinearLeakyRelu", {{"alpha", 0.01f}}),
      Unary("com.microsoft.QLinearSoftmax", {{"axis", -1}, Required<int64_t>("opset")},
            ExpandSoftmax),
      Unary("com.microsoft.QLinearReduceMean", {Optional<Ints>("axes"), {"keepdims", 1}}),
      Unary("com.microsoft.QLinearGlobalAveragePool", {{"channels_last", 0}}),
      Unary("com.microsoft.QLinearAveragePool", WindowAttributes({Required<Ints>("kernel_shape"),
                                                                  {"ceil_mode", 0},
                                                                  {"count_include_pad", 0},
                                                                  {"channels_last", 0}})),
      {.name = "com.microsoft.QLinearWhere",
       .types = kBytes,
       .inputs = {TypedInput("condition", kBools),
                  {"X"},
                  Scale("x_scale"),
                  {"x_zero_point"},
                  {"Y"},
                  Scale("y_scale"),
                  {"y_zero_point"},
                  Scale("z_scale"),
                  {"z_zero_point"}},
       .expand = ExpandWhere},
      {.name = "com.microsoft.QLinearConcat",
       .types = kBytes,
       .inputs = {Scale("Y_scale"), {"Y_zero_point"}, {"inputs", Arity::kMany, kBytes | kFloat32}},
       .attributes = {Required<int64_t>("axis")},
       .expand = ExpandConcat},
      {.name = "com.microsoft.NhwcMaxPool",
       .types = kBytes,
       .inputs = {{"x"}},
       .attributes = WindowAttributes({Required<Ints>("kernel_shape"), {"ceil_mode", 0}}),
       .expand = ExpandNhwcMaxPool},
      {.name = "com.microsoft.QEmbedLayerNormalization",
       .types = kBytes,
       .inputs = {TypedInput("input_ids", kIndices),
                  OptionalInput("segment_ids", kIndices),
                  {"word_embedding_quant"},
                  {"position_embedding_quant"},
                  OptionalInput("segment_embedding"),
                  {"gamma_quant"},
                  {"beta_quant"},
                  OptionalInput("mask", kIndices),
                  Scale("word_embedding_scale"),
                  Scale("position_embedding_scale"),
                  OptionalInput("segment_embedding_scale", kFloat32),
                  Scale("gamma_scale"),
                  Scale("beta_scale"),
                  {"word_embedding_zero_point"},
                  {"position_embedding_zero_point"},
                  OptionalInput("segment_embedding_zero_point"),
                  {"gamma_zero_point"},
                  {"beta_zero_point"}},
       .attributes = {{"epsilon", 1e-12f}},
       .max_outputs = 2,
       .expand = ExpandEmbedLayerNormalization},
  };
}

}  // namespace memfit
