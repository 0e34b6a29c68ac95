#include "memfit/graph/ops/quantized/mixed.h"

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int64_t kMaxHeightPlusWidth = 64;
constexpr int64_t kMaxPhases = 4096;  // The product of a transposed convolution's strides.

// Gives the weights the parameters that a Mixed op has for their type: integers need a scale, and
// floats have no zero point. Returns false if no Mixed op takes the operands.
bool Adapt(Builder& builder, ValueId activations, QuantizedTensor& weights) {
  const TensorType type = builder.type(weights.elements);
  const auto is_known = [&](ValueId value) { return !value || builder.IsKnown(value); };
  if (!builder.status().ok() || !IsOneOf(type.dtype, kMixedWeights) || type.elements() == 0 ||
      builder.type(activations).elements() == 0 || !is_known(weights.elements) ||
      !is_known(weights.scale) || !is_known(weights.zero_point)) {
    return false;
  }
  if (IsFloat(type.dtype)) {
    const ValueId zero_point = std::exchange(weights.zero_point, {});
    return !zero_point || builder.NumberIn(zero_point) == 0;
  }
  if (!weights.scale) weights.scale = builder.Scalar(DType::kFloat32, 1);
  return true;
}

// Broadcasts the parameters to `to`, and reshapes them to `shape`. A scalar zero point stays one.
// Returns false unless they vary only as a tensor of the shape `varying` does, whose last axes
// beyond the rank of `to` have extent 1.
bool Spread(Builder& builder, QuantizedTensor& weights, const Shape& varying, const Shape& to,
            const Shape& shape) {
  for (ValueId* parameter : {&weights.scale, &weights.zero_point}) {
    const Shape own = builder.type(*parameter).shape;
    if (!*parameter || (parameter == &weights.zero_point && own.empty())) continue;
    if (!CheckBroadcastsTo("", own, varying).ok()) return false;
    const Shape leading =
        Part(ConcatShapes({Shape(varying.size() - own.size(), 1), own}), 0, to.size());
    if (leading != to)
      *parameter = builder.Emit("Expand", {builder.Reshape(*parameter, leading)}, {{"shape", to}});
    *parameter = builder.Reshape(*parameter, shape);
  }
  return true;
}

}  // namespace

bool IsMixedWindow(const Attributes& attributes, bool transposed) {
  const Ints& kernel = attributes.List("kernel_shape");
  return kernel.size() <= 2 &&
         (kernel.size() == 2 ? kernel[0] : 1) + kernel.back() <= kMaxHeightPlusWidth &&
         (!transposed || ElementCount(attributes.List("strides")) <= kMaxPhases);
}

ValueId TryMixedMatMul(Builder& builder, ValueId a, QuantizedTensor weights, ValueId bias,
                       bool int8_activations) {
  const Shape given = builder.type(weights.elements).shape;
  const int batch = std::ssize(given) - 2;
  if (batch < 0 || ElementCount(Part(given, 0, batch)) != 1 ||
      (batch > 0 && builder.type(a).rank() < given.size())) {
    return {};
  }
  const Shape shape = Part(given, batch, given.size());
  if (batch > 0) {
    const std::optional<QuantizedTensor> matrix = Reshaped(builder, weights, shape);
    if (!matrix) return {};
    weights = *matrix;
  }
  if (!Adapt(builder, a, weights)) return {};
  if (weights.blocked()) {
    if (weights.axis != 0) return {};
    weights.scale = BeforeWidening(builder, weights.scale);
  } else {
    const Shape columns = {1, shape[1]};
    if (!Spread(builder, weights, columns, columns, columns)) return {};
    weights.block_size = shape[0];
  }
  return builder.Emit(
      "MixedMatMul", {a, weights.elements, bias, weights.scale, weights.zero_point},
      {{"block_size", weights.block_size}, {"int8_activations", int8_activations ? 1 : 0}});
}

ValueId TryMixedConv(Builder& builder, const Node& conv, QuantizedTensor weights) {
  const bool transposed = conv.op->name == "ConvTranspose";
  if (weights.blocked() || !IsMixedWindow(conv.attributes, transposed) ||
      !Adapt(builder, conv.inputs[0], weights)) {
    return {};
  }
  const Shape w = builder.type(weights.elements).shape;
  const int64_t group = conv.attributes.Int("group");
  const Shape channels = transposed ? Shape{group, w[1]} : Shape{w[0], 1};
  // The first axis of transposed weights tells output channels apart only if it is the groups.
  Shape varying = ConcatShapes({channels, Shape(w.size() - 2, 1)});
  if (varying[0] != w[0]) varying[0] = 1;
  if (!Spread(builder, weights, varying, channels, {ElementCount(channels)})) return {};
  return builder.Emit(
      transposed ? "MixedConvTranspose" : "MixedConv",
      {conv.inputs[0], weights.elements, conv.inputs[2], weights.scale, weights.zero_point},
      conv.attributes);
}

}  // namespace memfit
