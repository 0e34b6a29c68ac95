// Convolutions and pools on oneDNN, with channels-last tensors. They are the fallback for the calls
// that memfit's own kernels do not support.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/onednn/primitive.h"

namespace memfit::cpu {
namespace {

constexpr auto kInference = dnnl::prop_kind::forward_inference;

// A window's attributes in oneDNN's convention, in which a dilation of 0 means adjacent taps.
struct Window {
  explicit Window(const Attributes& attributes)
      : kernel(ToDims(attributes.List("kernel_shape"))),
        strides(ToDims(attributes.List("strides"))),
        dilations(ToDims(attributes.List("dilations"))),
        before(ToDims(std::span(attributes.List("pads")).first(kernel.size()))),
        after(ToDims(std::span(attributes.List("pads")).last(kernel.size()))) {
    for (int64_t& dilation : dilations) --dilation;
  }

  int64_t reach(size_t axis) const { return (kernel[axis] - 1) * (dilations[axis] + 1) + 1; }

  Dims kernel, strides, dilations, before, after;
};

Desc MakeChannelsLast(Operand& operand) {
  operand.strides = DenseStrides(operand.shape(), ChannelsLast(operand.type.rank()));
  return DescOf(operand.shape(), operand.strides);
}

// Describes row-major weights in oneDNN's order of axes: groups if there are several, output
// channels, input channels, taps.
Desc WeightsDesc(Shape shape, int64_t groups, bool transposed) {
  shape[0] /= groups;
  if (groups > 1) shape.insert(shape.begin(), groups);
  Strides strides = DenseStrides(shape);
  if (transposed) {
    const int first = groups > 1;
    std::swap(shape[first], shape[first + 1]);
    std::swap(strides[first], strides[first + 1]);
  }
  return DescOf(shape, strides);
}

Choice Convolution(Call& call, const ThreadPoolPtr& pool, bool transposed) {
  const Desc source = MakeChannelsLast(*call.inputs[0]), result = MakeChannelsLast(call.outputs[0]);
  Operand& weights = *call.inputs[1];
  weights.strides = DenseStrides(weights.shape());
  const Desc given = WeightsDesc(weights.shape(), call.attributes().Int("group"), transposed);
  const Dims dims = given.get_dims();
  const Desc any = AnyLayout(Shape(dims.begin(), dims.end()));
  Primitive primitive{.inputs = {{DNNL_ARG_SRC, 0, source}},
                      .weights = Primitive::Input{DNNL_ARG_WEIGHTS, 1, given}};
  Desc bias;
  if (call.inputs[2]) {
    call.inputs[2]->strides = {1};
    bias = DescOf(call.inputs[2]->shape(), {1});
    primitive.inputs.push_back({DNNL_ARG_BIAS, 2, bias});
  }
  const dnnl::primitive_attr attributes = BaseAttributes();
  Window window(call.attributes());
  if (transposed) {
    const Ints& extra = call.attributes().List("output_padding");
    for (size_t i = 0; i < extra.size(); ++i) window.after[i] -= extra[i];
    primitive.desc = dnnl::deconvolution_forward::primitive_desc(
        EngineFor(*pool), kInference, dnnl::algorithm::deconvolution_direct, source, any, bias,
        result, window.strides, window.dilations, window.before, window.after, attributes);
  } else {
    primitive.desc = dnnl::convolution_forward::primitive_desc(
        EngineFor(*pool), kInference, dnnl::algorithm::convolution_direct, source, any, bias,
        result, window.strides, window.dilations, window.before, window.after, attributes);
  }
  KernelChoice choice = ChoiceFor(primitive, call, pool);
  const double sums = (transposed ? *call.inputs[0] : call.outputs[0]).type.elements();
  choice.nanoseconds = OneDnnTime(sums * weights.type.elements() / weights.shape()[0],
                                  weights.type.bytes(), pool->threads());
  return choice;
}

// oneDNN's max pooling starts from the lowest finite float and ignores NaN. This recomputes the
// windows that may hold only -infinity, and all windows if the input has a NaN.
struct FixUpMaxPool {
  void operator()(const Launch& launch) const {
    const std::span from(AsFloats(launch.inputs[0]), input.type.elements());
    const std::span to(AsFloats(launch.outputs[0]), output.type.elements());
    const bool has_nan = std::ranges::count_if(from, [](float x) { return std::isnan(x); }) > 0;
    for (size_t i = 0; i < to.size(); ++i) {
      if (!has_nan && to[i] != std::numeric_limits<float>::lowest()) continue;
      const int64_t corner = IndexOf(i, 0) * input.strides[0] + IndexOf(i, 1) * input.strides[1];
      to[i] = Largest(&from[corner], i, 0);
    }
  }

  int64_t IndexOf(int64_t element, size_t axis) const {
    return element / output.strides[axis] % output.shape()[axis];
  }

  // Returns the maximum over an output element's window, from the spatial axis `i` inward.
  float Largest(const float* from, int64_t element, size_t i) const {
    if (i == window.kernel.size()) return *from;
    const int64_t start = IndexOf(element, 2 + i) * window.strides[i] - window.before[i];
    float largest = -INFINITY;
    for (int64_t at = start; at < start + window.reach(i); at += window.dilations[i] + 1) {
      if (at < 0 || at >= input.shape()[2 + i]) continue;
      const float each = Largest(from + at * input.strides[2 + i], element, i + 1);
      if (each > largest || std::isnan(each)) largest = each;
    }
    return largest;
  }

  Window window;
  Operand input, output;  // Both dense.
};

Choice Pooling(Call& call, const ThreadPoolPtr& pool, WindowOp op) {
  Window window(call.attributes());
  const bool average = op == WindowOp::kMean;
  const bool counts_pads = average && call.attributes().Int("count_include_pad") != 0 &&
                           std::ranges::max(call.attributes().List("pads")) > 0;
  for (size_t i = 0; i < window.kernel.size(); ++i) {
    const int64_t extent = call.inputs[0]->shape()[2 + i];
    const int64_t overhang = (call.outputs[0].shape()[2 + i] - 1) * window.strides[i] +
                             window.reach(i) - window.before[i] - extent;
    // oneDNN would count what ceil_mode adds as padding, and has no result for an empty window.
    if ((counts_pads && overhang > window.after[i]) ||
        std::max(window.before[i], overhang) >= window.reach(i) || window.dilations[i] >= extent) {
      return std::nullopt;
    }
    window.after[i] = std::max<int64_t>(overhang, 0);
  }
  const Desc source = MakeChannelsLast(*call.inputs[0]), result = MakeChannelsLast(call.outputs[0]);
  const dnnl::algorithm kind = !average      ? dnnl::algorithm::pooling_max
                               : counts_pads ? dnnl::algorithm::pooling_avg_include_padding
                                             : dnnl::algorithm::pooling_avg_exclude_padding;
  const dnnl::pooling_forward::primitive_desc desc(
      EngineFor(*pool), kInference, kind, source, result, window.strides, window.kernel,
      window.dilations, window.before, window.after, BaseAttributes());
  Primitive primitive{desc, {{DNNL_ARG_SRC, 0, source}}};
  if (!average) primitive.fixup = FixUpMaxPool{window, *call.inputs[0], call.outputs[0]};
  KernelChoice choice = ChoiceFor(primitive, call, pool);
  const double taps = ElementCount(window.kernel);
  choice.nanoseconds = OneDnnTime(taps * call.outputs[0].type.elements(), 0, pool->threads());
  return choice;
}

}  // namespace

Choice ChooseOneDnnConvolution(Call& call, const ThreadPoolPtr& pool, bool transposed) {
  if (call.stages.size() > 1) return std::nullopt;
  return Attempt(call, [&](Call& changed) { return Convolution(changed, pool, transposed); });
}

Choice ChooseOneDnnPooling(Call& call, const ThreadPoolPtr& pool, WindowOp op) {
  if (call.stages.size() > 1 || call.outputs.size() > 1) return std::nullopt;
  return Attempt(call, [&](Call& changed) { return Pooling(changed, pool, op); });
}

}  // namespace memfit::cpu
