// The CPU kernel for a MaxPool of channels-first images. Converting them to channels-last and back,
// for the kernel of depthwise.cc, would cost more than the pool itself.
#include <algorithm>
#include <cmath>

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/window.h"
#include "memfit/kernels/cpu/simd/depthwise.h"

namespace memfit::cpu {
namespace {

// A separable max pool: it takes the maximum down the window's lines, and then along them.
class PlanarMax {
 public:
  static bool Supports(const Call& call) {
    const Operand &input = *call.inputs[0], &output = call.outputs[0];
    const WindowAxis x = Window(call).x;
    return call.stages.size() == 1 && input.strides[1] != 1 && x.input_stride == 1 &&
           x.start <= 0 && x.inputs >= 2 * kMaxLanes && Reach(x) <= kMaxLine &&
           (!output.fixed_strides || output.strides.back() == 1);
  }

  PlanarMax(const Call& call, ThreadPoolPtr pool)
      : window_(call),
        channels_(call.inputs[0]->shape()[1]),
        plane_stride_(call.inputs[0]->strides[1]),
        strides_(call.outputs[0].strides),
        pool_(std::move(pool)) {}

  void Run(const Launch& launch) const {
    const int64_t planes = window_.images * channels_;
    pool_->Split(planes, planes * window_.y.inputs * window_.x.inputs, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        const int64_t image = i / channels_, channel = i % channels_;
        RunPlane(
            AsFloats(launch.inputs[0]) + image * window_.image_stride + channel * plane_stride_,
            AsFloats(launch.outputs[0]) + image * strides_[0] + channel * strides_[1]);
      }
    });
  }

 private:
  // kMaxLineTaps is the most taps that Window::Supports allows.
  static constexpr int64_t kMaxLine = 1024, kMaxLineTaps = 64;

  // The length of a line with its padding.
  static int64_t Reach(const WindowAxis& x) {
    return std::max(x.At(x.outputs - 1, x.taps - 1) + 1, x.inputs) - x.start;
  }

  // Pools one channel of one image. The strip routine is reused with each line of the image as a
  // pixel, and the line's elements as its channels.
  void RunPlane(const float* plane, float* out) const {
    const auto& [images, image_stride, y, x] = window_;
    const int64_t reach = Reach(x), out_stride = strides_.rbegin()[1];
    const int64_t dense = (x.outputs - 1) * x.stride + 1;
    float lines[kStripPixels * kMaxLine], every[kStripPixels * kMaxLine];
    RowPass down[kMaxLineTaps], along[kMaxLineTaps];
    std::fill_n(lines, kStripPixels * reach, -INFINITY);
    for (int64_t first = 0; first < y.outputs; first += kStripPixels) {
      const int64_t rows = std::min(kStripPixels, y.outputs - first);
      for (int64_t tap = 0; tap < y.taps; ++tap) {
        down[tap] = {y.At(first, tap) * y.input_stride, 0, 0};
        for (int64_t row = 0; row < rows; ++row)
          down[tap].inside |= uint32_t{y.IsInside(y.At(first + row, tap))} << row;
      }
      for (int64_t tap = 0; tap < x.taps; ++tap)
        along[tap] = {tap * x.dilation, 0, (1u << rows) - 1};
      largest_({.x = reinterpret_cast<const std::byte*>(plane),
                .x_stride = y.stride * y.input_stride,
                .passes = std::span(down, y.taps),
                .pixels = rows,
                .channels = x.inputs,
                .sink = {lines - x.start, reach}});
      float* const to = out + first * out_stride;
      largest_({.x = reinterpret_cast<const std::byte*>(lines),
                .x_stride = reach,
                .passes = std::span(along, x.taps),
                .pixels = rows,
                .channels = dense,
                .sink = x.stride == 1 ? Sink{to, out_stride} : Sink{every, dense}});
      if (x.stride > 1) copy_({every, rows, x.outputs, dense, x.stride}, to, out_stride);
    }
  }

  StripRoutine largest_ = FindStripRoutine(WindowOp::kMax, 1, 1, /*bytes=*/false);
  decltype(GemmRoutines::copy) copy_ = FindGemmRoutines().copy;
  Window window_;
  int64_t channels_, plane_stride_;
  Strides strides_;  // The output's strides.
  ThreadPoolPtr pool_;
};

}  // namespace

Choice ChoosePlanarMaxPool(const Call& call, const ThreadPoolPtr& pool) {
  if (!PlanarMax::Supports(call)) return std::nullopt;
  return ChoiceFromRunner("cpu/pool_planes", PlanarMax(call, pool));
}

}  // namespace memfit::cpu
