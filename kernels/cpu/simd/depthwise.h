// The SIMD inner loop of depthwise convolutions and pools, in which each channel is independent.
// Vectors run across the channels, and the accumulators of a strip of pixels stay in registers.
#ifndef MEMFIT_KERNELS_CPU_SIMD_DEPTHWISE_H_
#define MEMFIT_KERNELS_CPU_SIMD_DEPTHWISE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {

// A strip is this many adjacent pixels on a line of the output.
inline constexpr int64_t kStripPixels = 8;

enum class WindowOp : uint8_t { kWeightedSum, kMean, kMax };

// One pass along a line of the input, in which output pixel p of the strip combines `taps` input
// pixels from p * stride on. `taps` and `stride` are those given to FindStripRoutine.
struct RowPass {
  int64_t offset;   // The offset of the first input pixel.
  int64_t tap;      // The index of the first tap's weights.
  uint32_t inside;  // A bit for each input pixel that is not padding.
};

struct StripJob {
  const std::byte* x = nullptr;
  // For an input of 8-bit integers, whose zero point is subtracted as they are read.
  bool is_signed = false;
  int32_t zero_point = 0;
  int64_t x_stride = 0;  // The stride between the input pixels of a pass.
  std::span<const RowPass> passes;
  int64_t pixels = 0;  // Output pixels. Later strips use the same passes, shifted along the line.
  int64_t channels = 0;
  const float* weights = nullptr;   // A row of channels for each tap, read in whole vectors.
  const float* bias = nullptr;      // May be null.
  const float* divisors = nullptr;  // For kMean, one for each pixel of a strip.
  Sink sink;
};

using StripRoutine = void (*)(const StripJob&);

// Returns null if there is no such routine. Every op has one for one tap and a stride of one. The
// input is float32 or, but for kMean, may be `bytes`.
StripRoutine FindStripRoutine(WindowOp op, int64_t taps, int64_t stride, bool bytes);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_DEPTHWISE_H_
