// The SIMD routine that turns the integer sums of a quantised kernel into its output, in one pass.
#ifndef MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_REQUANTIZE_H_
#define MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_REQUANTIZE_H_

#include <cmath>
#include <cstdint>
#include <optional>

#include "memfit/kernels/cpu/simd/routines.h"

namespace memfit::cpu {

// How the elements of a matrix are held. Bytes are 8-bit integers.
enum class Held : uint8_t { kNot, kInt32, kFloat32, kBytes };

// The parts of a requantisation that are known when the kernel is chosen. For each sum:
//
//   x = (sum * scale + bias) * factor
//   x = round(clip(x, rounding.low, rounding.high)) * rounding.factor
//   x = x + (addend - addend_zero_point) * addend_factor
//   x = clip(x, low, high)
//
// An output of bytes is round(x) + zero_point. One of int32 is the sum itself.
struct Requantization {
  struct Rounding {
    float low, high, factor;
  };

  float factor = 1;
  std::optional<Rounding> rounding;  // Only with an addend.
  bool addend_is_signed = false;
  int32_t addend_zero_point = 0;
  float addend_factor = 1;
  float low = -INFINITY, high = INFINITY;
  int32_t zero_point = 0;
};

// Strides are in elements. The output may alias the sums or the addend exactly.
struct RequantizeJob {
  int64_t rows = 0, columns = 0;
  const void* sums = nullptr;
  int64_t sums_stride = 0;
  Rows scale, bias;  // One row each.
  const void* addend = nullptr;
  int64_t addend_stride = 0;
  void* output = nullptr;
  int64_t output_stride = 0;
};

using RequantizeRoutine = void (*)(const Requantization&, const RequantizeJob&);

// The sums are int32, or float32 if they are small enough for that to be exact.
RequantizeRoutine FindRequantizeRoutine(Held sums, Held addend, Held output);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_REQUANTIZE_H_
