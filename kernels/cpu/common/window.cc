#include "memfit/kernels/cpu/common/window.h"

#include <algorithm>
#include <numeric>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

// The limit on the taps of both axes together, since each has a bit in RowStart::missing.
constexpr int64_t kMaxTaps = 64;

}  // namespace

WindowAxis WindowAxisOf(const Call& call, int axis) {
  const Attributes& attributes = call.attributes();
  const int64_t taps = attributes.List("kernel_shape")[axis];
  return {.inputs = call.inputs[0]->shape()[2 + axis],
          .outputs = call.outputs[0].shape()[2 + axis],
          .input_stride = call.inputs[0]->strides[2 + axis],
          .taps = taps,
          .stride = attributes.List("strides")[axis],
          .dilation = attributes.List("dilations")[axis],
          .start = -attributes.List("pads")[axis],
          .weights = taps};
}

uint64_t WindowAxis::Missing(int64_t output) const {
  if (IsInside(At(output, 0)) && IsInside(At(output, taps - 1))) return 0;
  uint64_t missing = 0;
  for (int64_t tap = 0; tap < taps; ++tap) missing |= uint64_t{!IsInside(At(output, tap))} << tap;
  return missing;
}

// In a ConvTranspose, tap t adds input i to output o = i * stride + start + t * dilation.
WindowAxis WindowAxis::Phase(int64_t phase) const {
  const auto distance = [&](int64_t tap) { return phase - start - tap * dilation; };
  int64_t first = 0;
  while (first < taps && distance(first) % stride != 0) ++first;
  const int64_t common = std::gcd(stride, dilation);
  return {.inputs = inputs,
          .outputs = CeilDiv(outputs - phase, stride),
          .input_stride = input_stride,
          .taps = CeilDiv(taps - first, stride / common),
          .dilation = -dilation / common,
          .start = distance(first) / stride,
          .weights = weights,
          .first_weight = first,
          .weight_step = stride / common};
}

bool Window::Supports(const Call& call) {
  const Ints& kernel = call.attributes().List("kernel_shape");
  return kernel.size() <= 2 && (kernel.size() == 2 ? kernel[0] : 1) + kernel.back() <= kMaxTaps;
}

Window::Window(const Call& call)
    : images(call.inputs[0]->shape()[0]), image_stride(call.inputs[0]->strides[0]) {
  const int axes = call.inputs[0]->type.rank() - 2;
  if (axes == 2) y = WindowAxisOf(call, 0);
  x = WindowAxisOf(call, axes - 1);
}

std::vector<Segment> Window::Taps(int64_t channels) const {
  std::vector<Segment> taps;
  taps.reserve(y.taps * x.taps);
  for (int64_t i = 0; i < y.taps; ++i) {
    for (int64_t j = 0; j < x.taps; ++j) {
      const int64_t weight =
          (y.first_weight + i * y.weight_step) * x.weights + x.first_weight + j * x.weight_step;
      taps.push_back({i * y.dilation * y.input_stride + j * x.dilation * x.input_stride,
                      weight * channels, channels, uint64_t{1} << (x.taps + i) | uint64_t{1} << j});
    }
  }
  return taps;
}

void Window::Locate(int64_t first, std::span<RowStart> starts) const {
  const WindowAxis along = x;  // A copy, which stores cannot change.
  int64_t line = first / along.outputs, column = first % along.outputs;
  for (auto start = starts.begin(); start != starts.end(); ++line, column = 0) {
    const int64_t row = line % y.outputs;
    const int64_t offset = line / y.outputs * image_stride + y.At(row, 0) * y.input_stride;
    const uint64_t missing = y.Missing(row) << along.taps;
    for (; column < along.outputs && start != starts.end(); ++column, ++start) {
      const bool inside =
          along.IsInside(along.At(column, 0)) && along.IsInside(along.At(column, along.taps - 1));
      *start = {offset + along.At(column, 0) * along.input_stride,
                inside ? missing : missing | x.Missing(column)};
    }
  }
}

void WantChannelsLast(Operand& operand, bool is_output) {
  const bool has_it = operand.shape()[1] == 1 || operand.strides[1] == 1;
  if (has_it && (operand.fixed_strides || !is_output)) return;
  operand.strides = DenseStrides(operand.shape(), ChannelsLast(operand.type.rank()));
}

}  // namespace memfit::cpu
