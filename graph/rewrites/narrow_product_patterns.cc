#include "memfit/graph/rewrites/narrow_product_patterns.h"

#include <limits>
#include <utility>

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/integer_sums.h"
#include "memfit/graph/ops/quantized/mixed.h"
#include "memfit/graph/rewrites/split_products.h"

namespace memfit {
namespace {

// The most products of 8-bit differences whose sum cannot overflow an int32.
constexpr int64_t kMaxDepth = std::numeric_limits<int32_t>::max() / (255 * 255);

// The narrow products run on the CPU, so a node that is pinned to a GPU keeps its float op.
bool IsFloat32(const Builder& builder, const Node& node, std::string_view op) {
  return node.op->name == op && node.device != NodeDevice::kCuda &&
         builder.type(node.inputs[0]).dtype == DType::kFloat32;
}

// The 8-bit integers that `value` is dequantised from, if their parameters broadcast to `varying`
// or have one element.
std::optional<QuantizedTensor> BytesOf(const Builder& builder, ValueId value,
                                       const Shape& varying) {
  const std::optional<QuantizedTensor> tensor = BeforeDequantizing(builder, value);
  if (!tensor || tensor->blocked() || builder.type(value).elements() == 0 ||
      !IsOneOf(builder.type(tensor->elements).dtype, kBytes)) {
    return std::nullopt;
  }
  const auto fits = [&](ValueId parameter) {
    const TensorType type = builder.type(parameter);
    return type.elements() == 1 || CheckBroadcastsTo("", type.shape, varying).ok();
  };
  return fits(tensor->scale) && fits(tensor->zero_point) ? tensor : std::nullopt;
}

// The operands of a float32 MatMul or Conv, if it can be computed in integers.
std::optional<std::pair<QuantizedTensor, QuantizedTensor>> IntegerOperands(const Builder& builder,
                                                                           const Node& node) {
  const Shape a = builder.type(node.inputs[0]).shape, b = builder.type(node.inputs[1]).shape;
  const bool conv = node.op->name == "Conv";
  if (node.op->name == "ConvTranspose" ||
      (conv ? ElementCount(Part(b, 1, b.size())) : a.back()) > kMaxDepth) {
    return std::nullopt;
  }
  const auto left = BytesOf(builder, node.inputs[0], conv ? Shape() : RowParameters(a, b));
  const auto right =
      BytesOf(builder, node.inputs[1],
              conv ? ConcatShapes({{b[0]}, Shape(b.size() - 1, 1)}) : ColumnParameters(a, b));
  if (!left || !right) return std::nullopt;
  return std::pair(*left, *right);
}

// The node's `input` as narrow weights. A GPU multiplies plain half-precision ones itself.
std::optional<QuantizedTensor> WeightsAt(Builder& builder, const Node& node, int input) {
  const std::optional<QuantizedTensor> weights = NarrowWeights(builder, node.inputs[input]);
  const bool half = weights && IsHalf(builder.type(weights->elements).dtype);
  return half && !builder.in_float32() ? std::nullopt : weights;
}

ValueId RecognizeMixedConvolution(Builder& builder, const Node& node, std::string_view op) {
  if (!IsFloat32(builder, node, op) || IntegerOperands(builder, node)) return {};
  const std::optional<QuantizedTensor> weights = WeightsAt(builder, node, 1);
  if (!weights) return {};
  const ValueId mixed = TryMixedConv(builder, node, *weights);
  return mixed ? mixed : SplitConvolution(builder, node, *weights);
}

}  // namespace

ValueId RecognizeQuantizedMatMul(Builder& builder, const Node& node) {
  if (!IsFloat32(builder, node, "MatMul")) return {};
  const auto operands = IntegerOperands(builder, node);
  return operands ? IntegerMatMul(builder, operands->first, operands->second) : ValueId();
}

ValueId RecognizeQuantizedConv(Builder& builder, const Node& node) {
  if (!IsFloat32(builder, node, "Conv")) return {};
  const auto operands = IntegerOperands(builder, node);
  if (!operands) return {};
  return IntegerConv(builder, operands->first, operands->second, node.inputs[2], node.attributes);
}

ValueId RecognizeMixedMatMul(Builder& builder, const Node& node) {
  if (!IsFloat32(builder, node, "MatMul") || IntegerOperands(builder, node)) return {};
  if (const std::optional<QuantizedTensor> weights = WeightsAt(builder, node, 1)) {
    const ValueId mixed = TryMixedMatMul(builder, node.inputs[0], *weights);
    return mixed ? mixed : SplitMatMul(builder, node, 1, *weights);
  }
  const std::optional<QuantizedTensor> left = WeightsAt(builder, node, 0);
  return left ? SplitMatMul(builder, node, 0, *left) : ValueId();
}

ValueId RecognizeMixedConv(Builder& builder, const Node& node) {
  return RecognizeMixedConvolution(builder, node, "Conv");
}

ValueId RecognizeMixedConvTranspose(Builder& builder, const Node& node) {
  return RecognizeMixedConvolution(builder, node, "ConvTranspose");
}

std::optional<Node> SoleFloatMatMul(Builder& builder, ValueId value) {
  const std::optional<Node> cast = builder.SoleProducer(value, "Cast");
  if (!cast) return builder.SoleProducer(value, "MatMul");
  const std::optional<Node> sums = builder.SoleProducer(cast->inputs[0], "QuantizedMatMul");
  if (!sums || builder.type(value).dtype != DType::kFloat32 || builder.IsKnown(sums->inputs[1]) ||
      builder.type(sums->inputs[0]).shape.back() > kMaxDepth) {
    return std::nullopt;
  }
  const ValueId one = builder.Scalar(DType::kFloat32, 1);
  const auto operand = [&](int side) {
    return Dequantized(builder, {sums->inputs[side], one, sums->inputs[2 + side]});
  };
  return Node{sums->name, FindOp("MatMul"), {}, {operand(0), operand(1)}, {value}};
}

}  // namespace memfit
