// The microkernel for products of 8-bit integers, and the routines that prepare its operands. A is
// unsigned and B is signed. One step multiplies four elements of a row of A by four rows of B.
//
// Sums are exact on every instruction set. Without integer dot products, the quick instruction adds
// two products in 16 bits and saturates. It is used only for rows of A that are small enough,
// beside the largest pair of weights, for that never to happen. Other rows are split into their
// even and their odd elements, as 16-bit integers, and multiplied in 32 bits.
#ifndef MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_INTEGER_GEMM_H_
#define MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_INTEGER_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace memfit::cpu {

// Runs of bytes to copy into the packed form of A, one to each of `rows` rows.
struct RunCopy {
  const std::byte* from = nullptr;  // Null to write `fill` instead.
  int64_t from_stride = 0;
  const std::byte* end = nullptr;  // Bytes before this may be read, though they are not in a run.
  std::byte* to = nullptr;  // Up to IntegerRoutines::slack bytes after a run are overwritten.
  int64_t to_stride = 0;
  int64_t rows = 0, count = 0;
  uint8_t flip = 0;  // XORed with each byte that is read: 128 makes a signed one unsigned.
  uint8_t fill = 0;
};

// One call of the microkernel, which computes, modulo 2^32:
//   sums[i][j] = (A B)[i][j] + column_terms[j] + row_factors[i] * column_factors[j]
// The arrays by column are read in whole vectors, as are the rows of B and of `sums`.
struct IntegerJob {
  const std::byte* a = nullptr;
  int64_t a_stride = 0;  // In bytes.
  int64_t rows = 0, steps = 0;
  const bool* split = nullptr;   // From split_rows, if there is such a routine.
  const std::byte* b = nullptr;  // For each step and each column, four bytes.
  int64_t columns = 0;
  const int32_t* column_terms = nullptr;
  const int32_t* row_factors = nullptr;  // Null for zeros.
  const int32_t* column_factors = nullptr;
  int32_t* sums = nullptr;              // Its rows are IntegerRoutines::sums_stride apart.
  std::span<const std::byte> upcoming;  // Memory to prefetch during the job.
};

struct IntegerRoutines {
  int64_t slack, sums_stride;
  void (*copy_runs)(const RunCopy&);
  void (*multiply)(const IntegerJob&);

  // Returns the sum of the first `depth` elements of a packed row of A that has not been split.
  int32_t (*sum_row)(const std::byte* a, int64_t depth);

  // Writes the sum of each column of a panel of B.
  void (*sum_columns)(const std::byte* b, int64_t steps, int64_t columns, int32_t* sums);

  // Splits those of one job's rows that need it, and sets a flag for each row. A split row has its
  // odd elements in the second half of its stride. Null where no row ever needs it.
  void (*split_rows)(std::byte* a, int64_t stride, int64_t rows, int64_t depth, int largest_pair,
                     bool* split);
};

// The largest magnitude that a sum of some of the two weights of a pair can have.
inline constexpr int kLargestPair = 256;

// Returns that magnitude for the pairs, which are adjacent bytes, in some of the packed B.
int LargestPair(std::span<const std::byte> b);

IntegerRoutines FindIntegerRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_INTEGER_GEMM_H_
