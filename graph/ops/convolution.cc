// Convolutions, and the folding of a scale or a shift of each channel into their weights.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/window.h"

namespace memfit {
namespace {

constexpr int64_t kMaxFoldedPadding = 1024;

// Weights are [outputs, inputs / group, ...], and [inputs, outputs / group, ...] when transposed.
template <bool kTransposed>
absl::StatusOr<Types> InferConvolution(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 3, 5));
  const Shape &x = in[0].shape, &w = in[1].shape;
  const int64_t group = in.attributes.Int("group");
  if (w.size() != x.size() || group < 1 || w[0] % group != 0 ||
      x[1] != (kTransposed ? w[0] : Times(w[1], group))) {
    return Invalid("the weights ", ToString(w), " do not fit the input ", ToString(x), " in ",
                   group, " group(s)");
  }
  const int64_t channels = kTransposed ? Times(w[1], group) : w[0];
  if (in.has(2)) MEMFIT_RETURN_IF_ERROR(CheckShape("B", in[2].shape, {channels}));
  const Shape kernel = Part(w, 2, w.size());
  if (in.attributes.Has("kernel_shape") && in.attributes.List("kernel_shape") != kernel) {
    return Invalid("'kernel_shape' is ", ToString(in.attributes.List("kernel_shape")),
                   ", but the weights are ", ToString(w));
  }
  in.attributes.Set("kernel_shape", kernel);
  const auto slide = kTransposed ? SlideTransposedWindow : SlideWindow;
  MEMFIT_ASSIGN_OR_RETURN(const Shape spatial, slide(in[0], in.attributes));
  return Types{{in[0].dtype, ConcatShapes({{x[0], channels}, spatial})}};
}

// Each output element, or each input element if transposed, is multiplied with one whole filter.
template <bool kTransposed>
double FlopsOfConvolution(const Graph& graph, const Node& node) {
  const TensorType& image = graph.values[kTransposed ? node.inputs[0] : node.outputs[0]].type;
  const Shape& weights = graph.values[node.inputs[1]].type.shape;
  return 2.0 * image.elements() * ElementCount(std::span(weights).subspan(1));
}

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
    std::optional<Node> conv =
        builder.SoleProducer(node.inputs[side], kTransposed ? "ConvTranspose" : "Conv");
    if (!conv) continue;
    ValueId &weights = conv->inputs[1], &bias = conv->inputs[2];
    const TensorType output = builder.type(node.inputs[side]);
    // Scaled float16 weights could overflow.
    if (!builder.IsKnown(weights) || (bias && !builder.IsKnown(bias)) ||
        output.dtype == DType::kFloat16) {
      continue;
    }
    const ValueId operand = PerChannel(builder, node.inputs[1 - side], output);
    if (!operand) continue;
    if (scales)
      weights = ScaleWeights<kTransposed>(builder, weights, operand, conv->attributes.Int("group"));
    if (bias) {
      bias = builder.Emit(node.op->name, {bias, operand});
    } else if (!scales) {
      bias = operand;
    }
    return builder.Reissue(*std::move(conv));
  }
  return {};
}

// Folds a Pad of zeros before a convolution into the convolution's own padding.
ValueId RecognizePadded(Builder& builder, const Node& node) {
  const std::optional<Node> pad =
      node.op->name == "Conv" ? builder.SoleProducer(node.inputs[0], "Pad") : std::nullopt;
  if (!pad || pad->attributes.String("mode") != "constant" ||
      builder.type(pad->inputs[0]).elements() == 0 ||
      (pad->inputs[2] && builder.NumberIn(pad->inputs[2]) != 0)) {
    return {};
  }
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

ValueId RecognizeAroundConv(Builder& builder, const Node& node) {
  const ValueId padded = RecognizePadded(builder, node);
  return padded ? padded : RecognizeScaleOrShift<false>(builder, node);
}

}  // namespace

std::vector<Op> ConvolutionOps() {
  const std::vector<InputSpec> inputs = {{"X"}, {"W"}, OptionalInput("B")};
  return {
      {.name = "Conv",
       .types = kFloats,
       .inputs = inputs,
       .attributes = WindowAttributes({{"group", 1}, Optional<Ints>("kernel_shape")}),
       .infer = InferConvolution<false>,
       .recognize = RecognizeAroundConv,
       .footprints = FootprintsOfWindow,
       .narrow = NarrowWindow,
       .flops = FlopsOfConvolution<false>},
      {.name = "ConvTranspose",
       .types = kFloats,
       .inputs = inputs,
       .attributes = WindowAttributes({{"group", 1},
                                       Optional<Ints>("kernel_shape"),
                                       Optional<Ints>("output_padding"),
                                       Optional<Ints>("output_shape")}),
       .infer = InferConvolution<true>,
       .recognize = RecognizeScaleOrShift<true>,
       .footprints = FootprintsOfTransposedWindow,
       .narrow = NarrowTransposedWindow,
       .flops = FlopsOfConvolution<true>},
  };
}

}  // namespace memfit
