// The geometry of the sliding window of a 1-D or 2-D convolution or pool. In the CPU kernels a tap
// is one position of the filter, and a line is one row of an image, since "row" means a row of a
// GEMM.
#ifndef MEMFIT_KERNELS_CPU_COMMON_WINDOW_H_
#define MEMFIT_KERNELS_CPU_COMMON_WINDOW_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/planner/call.h"

namespace memfit::cpu {

struct WindowAxis {
  // Returns the input position under a tap of an output's window. It may lie in the padding.
  int64_t At(int64_t output, int64_t tap) const { return output * stride + start + tap * dilation; }
  bool IsInside(int64_t at) const { return at >= 0 && at < inputs; }

  // Returns a bit for each tap of an output's window that lies in the padding.
  uint64_t Missing(int64_t output) const;

  // For a ConvTranspose, returns the axis of an ordinary convolution that computes the outputs
  // phase, phase + stride, and so on. Those outputs all use the same taps.
  WindowAxis Phase(int64_t phase) const;

  int64_t inputs = 1, outputs = 1;
  int64_t input_stride = 0;  // In elements.
  int64_t taps = 1, stride = 1, dilation = 1, start = 0;

  // Tap i has the weights at first_weight + i * weight_step, of the `weights` along this axis.
  int64_t weights = 1, first_weight = 0, weight_step = 1;
};

// Describes one spatial axis of the call's window over input 0, with that input's current strides.
WindowAxis WindowAxisOf(const Call& call, int axis);

// The output's pixels are numbered in row-major order. A 1-D input is an image of one line.
struct Window {
  // Whether the call's window has few enough dimensions and taps.
  static bool Supports(const Call& call);

  // Describes the window over input 0, with that input's current strides.
  explicit Window(const Call& call);

  // Returns a GEMM segment for each tap: its `channels` elements of a row of A, and its rows of B.
  std::vector<Segment> Taps(int64_t channels) const;

  // Writes where the windows of the output pixels from `first` on start in the input.
  void Locate(int64_t first, std::span<RowStart> starts) const;

  int64_t images, image_stride;
  WindowAxis y, x;
};

// Gives the operand a channels-last layout, unless its channels are contiguous already. An output
// keeps such a layout of its own only if its strides are fixed.
void WantChannelsLast(Operand& operand, bool is_output);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_COMMON_WINDOW_H_
