// The microkernel for weights that are quantised in blocks, for files that allow the activations to
// be rounded to int8 as well. Each row of A is rounded in groups of elements, with a scale for each
// group. A group's products are summed exactly in integers, and the groups in float32.
#ifndef MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_BLOCK_GEMM_H_
#define MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_BLOCK_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {

// What is kept of one group of one row of A, besides its int8 elements.
struct RoundedGroup {
  float scale;
  int32_t correction;  // The sum of the elements, times -RoundJob::zero_point.
};

// Rounds one row, which is a whole number of groups.
struct RoundJob {
  const float* row = nullptr;
  int64_t depth = 0, group_size = 0;  // A group is a multiple of kMaxLanes.
  int32_t zero_point = 0;
  std::byte* elements = nullptr;
  RoundedGroup* groups = nullptr;
};

// One call of the microkernel, which sends bias + A B to the sink, for one panel of B.
struct BlockJob {
  const std::byte* a = nullptr;  // Dense rows of whole groups.
  const RoundedGroup* groups = nullptr;
  int64_t rows = 0, group_count = 0, group_size = 0;

  const std::byte* b = nullptr;  // Packed as for DequantizeJob.
  int64_t columns = 0;
  int64_t groups_per_block = 1;

  // A row of kMaxPanelColumns for each block. If all weights have one zero point, A was rounded
  // with it, and `zero_points` is null. Otherwise A was rounded with a zero point of 1.
  const float* scales = nullptr;
  const float* zero_points = nullptr;
  float offset = 0;  // What packing has added to each weight, to be added to `zero_points`.

  const float* bias = nullptr;  // May be null.
  Sink sink;
  std::span<const std::byte> upcoming;  // Memory to prefetch during the job.
};

struct BlockRoutines {
  int64_t max_group_size;
  void (*round)(const RoundJob&);
  void (*multiply)(const BlockJob&);  // Null if float32 would be as fast.
};

// For weights of 4 or 8 bits.
BlockRoutines FindBlockRoutines(int bits);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_BLOCK_GEMM_H_
