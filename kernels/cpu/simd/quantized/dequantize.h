// The SIMD routines that widen packed narrow weights: into memory, for the float32 microkernels, or
// in registers, for a product of so few rows that a widened copy would not repay its cost.
#ifndef MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_DEQUANTIZE_H_
#define MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_DEQUANTIZE_H_

#include <cstddef>
#include <cstdint>

#include "memfit/graph/tensor/dtype.h"
#include "memfit/kernels/cpu/simd/gemm.h"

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

inline constexpr int64_t kFewRows = 4;

// Consecutive rows of one panel: integers, packed as for DequantizeJob, or 16-bit floats.
struct NarrowRows {
  const std::byte* data = nullptr;
  int64_t rows = 0;
  // For integers: the rows in the first block and in each later one, all whole numbers of words,
  // and a row of kMaxPanelColumns parameters for each block.
  int64_t first_block_size = 0, block_size = 0;
  const float* zero_points = nullptr;
  const float* scales = nullptr;
  float offset = 0;
};

// Gives the same bits as widening `b` and calling GemmRoutines::multiply. The job has at most
// kFewRows contiguous rows, and one segment.
using FewRowsRoutine = void (*)(const GemmJob&, const NarrowRows& b);

// Returns null for a type that has no such routine.
FewRowsRoutine FindFewRowsRoutine(DType weights);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_DEQUANTIZE_H_
