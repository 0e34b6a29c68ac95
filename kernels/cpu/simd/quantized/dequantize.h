// The SIMD routine that widens packed integer weights, for the float32 microkernels.
#ifndef MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_DEQUANTIZE_H_
#define MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_DEQUANTIZE_H_

#include <cstddef>
#include <cstdint>

namespace memfit::cpu {

// Rows of unsigned weights that share their scales and zero points. Each 32-bit word of the packed
// form holds consecutive rows of one column: four of 8 bits, or eight of 4 bits, of which the first
// four are in the low halves of the bytes.
struct DequantizeJob {
  const std::byte* words = nullptr;  // At row 0. They are read in whole vectors.
  int64_t words_stride = 0;
  int bits = 8;
  int64_t first_row = 0, rows = 0, columns = 0;
  const float* zero_points = nullptr;  // One for each column, as are the scales.
  const float* scales = nullptr;
  float offset = 0;  // What packing has added to each weight.
  float* to = nullptr;
  int64_t to_stride = 0;
};

using DequantizeRoutine = void (*)(const DequantizeJob&);

DequantizeRoutine FindDequantizeRoutine();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_DEQUANTIZE_H_
