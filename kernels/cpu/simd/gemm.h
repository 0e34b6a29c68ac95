// The GEMM microkernel, with the strided copy and the online softmax that are used around it. Like
// the routines of routines.h, each is picked for the processor at run time.
#ifndef MEMFIT_KERNELS_CPU_SIMD_GEMM_H_
#define MEMFIT_KERNELS_CPU_SIMD_GEMM_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "memfit/kernels/cpu/simd/routines.h"

namespace memfit::cpu {

inline constexpr int64_t kTileRows = 6;          // Rows of the tile of accumulators in registers.
inline constexpr int64_t kMaxLanes = 16;         // The most on any instruction set.
inline constexpr int64_t kMaxPanelColumns = 64;  // The most on any instruction set.
inline constexpr int64_t kMaxSegmentDepth = 512;

// The destination of a microkernel's results, with the part of the epilogue that runs in registers:
// `addend` is added if it has data, and the sum is clipped to [low, high]. The addend may alias the
// destination exactly.
struct Sink {
  float* data = nullptr;
  int64_t stride = 0;
  Rows addend;
  float low = -INFINITY, high = INFINITY;
};

// Where a row of A starts. A row is read in segments, such as the channels under each tap of a
// window. A segment reads as zeros, which gives a convolution its padding, if the row's `missing`
// and the segment's `needs` share a bit.
struct RowStart {
  int64_t offset;
  uint64_t missing;
};

struct Segment {
  int64_t offset = 0;  // From the row's start.
  int64_t b_row = 0;   // The first row of B that it is multiplied by.
  int64_t depth = 0;   // At most kMaxSegmentDepth, unless `needs` is zero.
  uint64_t needs = 0;
};

// One call of the microkernel, which sends initial + A B to the sink, for one panel of B.
struct GemmJob {
  const float* a = nullptr;
  std::span<const RowStart> rows;
  std::span<const Segment> segments;
  int64_t step = 1;  // The stride between the elements of a segment.

  const float* b = nullptr;  // Its rows are read in whole vectors.
  int64_t b_stride = 0;
  int64_t columns = 0;

  Rows initial;  // Zeros if it has no data. It may alias the result exactly.
  Sink sink;
  std::span<const std::byte> upcoming;  // Memory to prefetch during the job.
};

// A matrix with any strides.
struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t row_stride = 0, column_stride = 1;
};

struct GemmRoutines {
  int64_t lanes;
  int64_t panel_columns;  // The most columns that `multiply` takes.
  void (*multiply)(const GemmJob&);

  // Copies `from` to contiguous rows that are `stride` apart. It keeps every bit, so it serves any
  // 4-byte type.
  void (*copy)(const Matrix& from, float* to, int64_t stride);
};

GemmRoutines FindGemmRoutines();

// The state of an online softmax (Milakov and Gimelshein, 2018) down the columns of a matrix of
// scores that arrives a block of rows at a time. The scores and the arrays here are dense, with
// `columns` columns, which must be a multiple of the lanes.
struct OnlineSoftmax {
  int64_t columns = 0;
  float* largest = nullptr;  // One row: the maximum of the scores so far.
  float* sums = nullptr;     // One row: the sum of their weights, exp(score - largest).
  float* totals = nullptr;   // `width` rows: the weighted sums of the values so far.
  int64_t width = 0;
};

// Replaces a block of scores by their weights, updates `largest` and `sums`, and rescales `totals`
// to the new maximum. The caller then adds the block's weighted values to `totals`.
using SoftmaxUpdateRoutine = void (*)(const OnlineSoftmax&, float* scores, int64_t rows);

SoftmaxUpdateRoutine FindSoftmaxUpdateRoutine();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_GEMM_H_
