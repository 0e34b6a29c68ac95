// Implements ConvolutionInTiles of tiled_gemm.h: expresses a convolution as an implicit GEMM for
// the kernel of grids/gemm.h.
#include <limits>

#include "memfit/kernels/cuda/tiled_gemm.h"

namespace memfit::cuda {
namespace {

// Whether the windows along this axis cover the larger image exactly once, with no overlap, gap or
// padding. The larger image is the input, or the output if `transposed`.
bool Partitions(const Window::Axis& axis, bool transposed) {
  const int64_t small = transposed ? axis.inputs : axis.outputs.value,
                large = transposed ? axis.outputs.value : axis.inputs;
  return axis.taps == axis.stride && (axis.dilation == 1 || axis.taps == 1) && axis.before == 0 &&
         large == small * axis.taps;
}

// Lowers a row-major convolution over at most two axes to a product for each group of each image.
std::optional<GpuStep> ForwardInTiles(const Call& call, const Window& window, const Head& head,
                                      const Settings& settings) {
  const Shape &x = call.inputs[0]->shape(), &w = call.inputs[1]->shape();
  const Window::Axis &down = window.axes[1], &across = window.axes[2];
  const auto padded = [](const Window::Axis& axis) {
    return 1.0 * axis.outputs.value * axis.stride + 1.0 * axis.taps * axis.dilation + axis.before +
           axis.inputs;
  };
  if (down.taps + across.taps > Im2Col::kMaxTaps ||
      x[1] * padded(down) * padded(across) > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  const int64_t groups = call.attributes().Int("group"), rows = w[0] / groups,
                inner = ElementCount(w) / w[0];
  const auto batches = [&](const Strides& strides) {
    return ViewOf({x[0], groups}, strides, RowMajor(2));
  };
  TiledProduct product{
      .rows = rows,
      .columns = down.outputs.value * across.outputs.value,
      .inner = inner,
      .batches = Divisor::Of(x[0] * groups),
      .uses_im2col = inner > w[1] || !Partitions(down, false) || !Partitions(across, false),
      .image = {static_cast<int>(window.channel_stride),
                {Divisor::Of(down.taps), Divisor::Of(across.taps)},
                {down, across}},
      .left = {inner, 1, batches({0, rows * inner})},
      .right = {.batch = batches({window.image_stride, w[1] * window.channel_stride})}};
  if (!product.uses_im2col) product.right = {window.channel_stride, 1, product.right.batch};
  return TiledStep(call, settings, product, TiledOp::kConvolution,
                   *Compile(call, RowMajor(x.size()), head));
}

// Lowers a transposed convolution whose windows do not overlap to a product for each tap of each
// image.
std::optional<GpuStep> BackwardInTiles(const Call& call, const Window& window, const Head& head,
                                       const Settings& settings) {
  const Shape &x = call.inputs[0]->shape(), &w = call.inputs[1]->shape();
  const Window::Axis &down = window.axes[1], &across = window.axes[2];
  if (call.attributes().Int("group") > 1 || !Partitions(down, true) || !Partitions(across, true))
    return std::nullopt;
  const int64_t taps = int64_t{down.taps} * across.taps;
  const Walk walk = [&](const Strides& strides) {
    const int64_t row = strides[2], column = strides.back();
    return ViewOf({x[0], down.taps, across.taps, w[1], down.inputs, across.inputs},
                  {strides[0], row, column, strides[1], row * down.taps, column * across.taps},
                  RowMajor(6));
  };
  const auto batches = [&](const Strides& strides) {
    return ViewOf({x[0], taps}, strides, RowMajor(2));
  };
  return TiledStep(call, settings,
                   {.rows = w[1],
                    .columns = int64_t{down.inputs} * across.inputs,
                    .inner = w[0],
                    .batches = Divisor::Of(x[0] * taps),
                    .left = {taps, w[1] * taps, batches({0, 1})},
                    .right = {window.channel_stride, 1, batches({window.image_stride, 0})}},
                   TiledOp::kConvolution, *Compile(call, walk, head));
}

}  // namespace

std::optional<GpuStep> ConvolutionInTiles(const Call& call, const Window& window, const Head& head,
                                          const Settings& settings) {
  return (window.transposed ? BackwardInTiles : ForwardInTiles)(call, window, head, settings);
}

}  // namespace memfit::cuda
