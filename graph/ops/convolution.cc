// The convolutions Conv and ConvTranspose.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/window.h"
#include "memfit/graph/rewrites/convolution_patterns.h"

namespace memfit {
namespace {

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
       .recognize = RecognizeAroundConvTranspose,
       .footprints = FootprintsOfTransposedWindow,
       .narrow = NarrowTransposedWindow,
       .flops = FlopsOfConvolution<true>},
  };
}

}  // namespace memfit
