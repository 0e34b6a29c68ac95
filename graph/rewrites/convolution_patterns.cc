#include "memfit/graph/rewrites/convolution_patterns.h"

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int64_t kMaxFoldedPadding = 1024;

// Returns `operand` as a vector of one number for each channel of `output`, if it is known and
// varies along no other axis.
ValueId PerChannel(Builder& builder, ValueId operand, const TensorType& output) {
  Shape channels(output.rank(), 1);
  channels[1] = output.shape[1];
  const TensorType type = builder.type(operand);
  if (!builder.IsKnown(operand) || !CheckBroadcastsTo("", type.shape, channels).ok()) return {};
  return builder.Emit("Expand", {builder.Reshape(operand, {type.elements()})},
                      {{"shape", Ints{output.shape[1]}}});
}

// Scales the weights that feed each output channel.
template <bool kTransposed>
ValueId ScaleWeights(Builder& builder, ValueId weights, ValueId scale, int64_t group) {
  const Shape w = builder.type(weights).shape;
  const Shape grouped = {group, w[0] / group, w[1], ElementCount(Part(w, 2, w.size()))};
  Shape along = {group, 1, 1, 1};
  along[kTransposed ? 2 : 1] = grouped[kTransposed ? 2 : 1];
  return builder.Reshape(
      builder.Emit("Mul", {builder.Reshape(weights, grouped), builder.Reshape(scale, along)}), w);
}

template <bool kTransposed>
ValueId RecognizeScaleOrShift(Builder& builder, const Node& node) {
  const bool scales = node.op->name == "Mul";
  if (!scales && node.op->name != "Add") return {};
  for (const int side : {0, 1}) {
    const std::optional<Node> mixed =
        builder.SoleProducer(node.inputs[side], kTransposed ? "MixedConvTranspose" : "MixedConv");
    std::optional<Node> conv =
        mixed ? mixed
              : builder.SoleProducer(node.inputs[side], kTransposed ? "ConvTranspose" : "Conv");
    if (!conv) continue;
    ValueId &weights = conv->inputs[1], &bias = conv->inputs[2];
    const TensorType output = builder.type(node.inputs[side]);
    // Scaled float16 weights could overflow.
    if (!builder.IsKnown(weights) || (bias && !builder.IsKnown(bias)) || IsHalf(output.dtype)) {
      continue;
    }
    const ValueId operand = PerChannel(builder, node.inputs[1 - side], output);
    if (!operand) continue;
    if (scales && mixed) {  // Narrow weights stay as they are stored.
      ValueId& scale = conv->inputs[3];
      scale =
          scale ? builder.Emit("Mul", {builder.Cast(scale, DType::kFloat32), operand}) : operand;
    } else if (scales) {
      weights = ScaleWeights<kTransposed>(builder, weights, operand, conv->attributes.Int("group"));
    }
    if (bias) {
      bias = builder.Emit(node.op->name, {bias, operand});
    } else if (!scales) {
      bias = operand;
    }
    return builder.Reissue(*std::move(conv));
  }
  return {};
}

// Folds a Pad of zeros before a convolution into the convolution's own padding. The zero of a
// QuantizedConv is its input's zero point.
ValueId RecognizePadded(Builder& builder, const Node& node) {
  const bool quantized = node.op->name == "QuantizedConv";
  if (!quantized && node.op->name != "Conv") return {};
  const std::optional<Node> pad = builder.SoleProducer(node.inputs[0], "Pad");
  if (!pad || pad->attributes.String("mode") != "constant" ||
      builder.type(pad->inputs[0]).elements() == 0) {
    return {};
  }
  const std::optional<double> fill = pad->inputs[2] ? builder.NumberIn(pad->inputs[2]) : 0;
  if (!fill || fill != (quantized ? builder.NumberIn(node.inputs[2]) : 0)) return {};
  const Ints& zeros = pad->attributes.List("pads");
  const int rank = zeros.size() / 2;
  Ints pads;
  for (int i = 0; i < 2 * rank; ++i) {
    const bool spatial = i % rank >= 2;
    if (zeros[i] < 0 || zeros[i] > (spatial ? kMaxFoldedPadding : 0)) return {};
    if (spatial) pads.push_back(zeros[i] + node.attributes.List("pads")[pads.size()]);
  }
  Node conv = node;
  conv.inputs[0] = pad->inputs[0];
  conv.attributes.Set("pads", pads);
  return builder.Reissue(std::move(conv));
}

}  // namespace

ValueId RecognizeAroundConv(Builder& builder, const Node& node) {
  const ValueId padded = RecognizePadded(builder, node);
  return padded ? padded : RecognizeScaleOrShift<false>(builder, node);
}

ValueId RecognizeAroundConvTranspose(Builder& builder, const Node& node) {
  return RecognizeScaleOrShift<true>(builder, node);
}

}  // namespace memfit
