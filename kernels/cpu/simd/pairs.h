// A microkernel that also puts the adders to work, for processors that have them beside their
// multipliers. By Winograd's inner product (1968), two terms take one multiplication:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two products are summed once for each row of A and each column of B. The first columns
// of a panel are computed so, and the others as usual, which keeps both kinds of unit busy.
//
// A sum errs in proportion to the squared norms of its row and its column. So each row of A is
// scaled to B's magnitude by a power of two, and rows that fail the bound of accuracy-inl.h take
// the plain microkernel.
#ifndef MEMFIT_KERNELS_CPU_SIMD_PAIRS_H_
#define MEMFIT_KERNELS_CPU_SIMD_PAIRS_H_

#include <cstdint>

#include "memfit/kernels/cpu/simd/products.h"

namespace memfit::cpu {

inline constexpr int64_t kPairedColumns = 32;
inline constexpr int64_t kLeastPairedRows = 20;
inline constexpr int64_t kLeastPairedDepth =
    64;  // Below this the preparations cost more than they save.

// Of the first columns of the rows of a panel that one segment meets.
struct PairedColumns {
  float products[kPairedColumns];
  float magnitude;         // A power of two, or zero if the weights do not suit.
  float least_norm_ratio;  // That a row must have.
};

// Of one row's segment.
struct PairedRow {
  float products;
  float magnitude;  // A power of two, or zero if the row is.

  // Its 1-norm over its 2-norm, which is low if a few elements dominate. It is infinite for a row
  // of zeros, and zero for one that is not finite or that could leave float's range.
  float norm_ratio;
};

// Their jobs have one segment of at least a vector, a step of 1, and more than kPairedColumns
// columns.
struct PairRoutines {
  PairedColumns (*survey_columns)(const float* b, int64_t stride, int64_t depth);
  void (*survey_rows)(const ProductJob&, PairedRow* rows);

  // For at least kLeastPairedRows rows.
  void (*multiply)(const ProductJob&, const PairedRow* rows, const PairedColumns& columns);
};

// Null where it would not pay: it does on AMD's processors with AVX-512.
const PairRoutines* FindPairRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_PAIRS_H_
