// The paired GEMM microkernel, which moves some multiplications onto the adders, for processors
// that have those beside their FMA units. By Winograd's inner product (1968), two terms take one
// multiplication:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two products are summed once for each row of A and each column of B. The first columns
// of a panel are computed so, and the others as usual, which keeps both kinds of unit busy.
//
// A sum errs in proportion to the squared norms of its row and its column. So each row of A is
// scaled to B's magnitude by a power of two, and rows that fail the bound of accuracy-inl.h take
// the plain microkernel.
#ifndef MEMFIT_KERNELS_CPU_SIMD_PAIRED_GEMM_H_
#define MEMFIT_KERNELS_CPU_SIMD_PAIRED_GEMM_H_

#include <cstdint>

#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {

inline constexpr int64_t kPairedColumns = 32;
inline constexpr int64_t kMinPairedRows = 20;
// Below this depth, the setup costs more than it saves.
inline constexpr int64_t kMinPairedDepth = 64;

// Statistics of the first kPairedColumns columns of one chunk of a panel, computed when the weights
// are packed.
struct PairedColumns {
  // Each column's sum of the b0 b1 terms, with alternating signs.
  float products[kPairedColumns];
  float magnitude;       // The power of two near their RMS, or zero if the weights are unsuitable.
  float min_norm_ratio;  // The smallest PairedRow::norm_ratio that is accurate.
};

// Statistics of one segment of one row of A, computed at run time.
struct PairedRow {
  // The sum of the a0 a1 terms, with alternating signs.
  float products;
  float magnitude;  // The power of two near its RMS, or zero if that is out of range.

  // The row's 1-norm over its 2-norm, which is low if a few elements dominate. It is infinite for a
  // row of zeros, and zero for one that is not finite or that could leave float's range.
  float norm_ratio;
};

// A job for these routines must have one segment that is at least a vector deep, a step of 1, and
// more than kPairedColumns columns.
struct PairRoutines {
  PairedColumns (*column_stats)(const float* b, int64_t stride, int64_t depth);
  void (*row_stats)(const GemmJob&, PairedRow* rows);

  // The job must have at least kMinPairedRows rows.
  void (*multiply)(const GemmJob&, const PairedRow* rows, const PairedColumns& columns);
};

// Returns null where pairing would not be faster, which is everywhere but on AMD's processors with
// AVX-512.
const PairRoutines* FindPairRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_PAIRED_GEMM_H_
