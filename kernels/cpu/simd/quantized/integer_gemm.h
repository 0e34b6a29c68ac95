// The microkernel for products of 8-bit integers, and the routines that prepare its operands. Sums
// are exact on every instruction set: no partial sum is ever held in fewer than 32 bits.
//
// A is unsigned and B is signed. One step of the microkernel multiplies a 32-bit word of a row of
// A by `interleave` rows of B. With integer dot products that is four bytes. Without them it is two
// elements, which are widened to 16 bits: A's when it is packed, and B's in registers.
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
  const std::byte* b = nullptr;  // For each step and each column, `interleave` bytes.
  int64_t columns = 0;
  const int32_t* column_terms = nullptr;
  const int32_t* row_factors = nullptr;  // Null for zeros.
  const int32_t* column_factors = nullptr;
  int32_t* sums = nullptr;              // Its rows are IntegerRoutines::sums_stride apart.
  std::span<const std::byte> upcoming;  // Memory to prefetch during the job.
};

struct IntegerRoutines {
  // The size of one element of the packed A.
  int64_t element_bytes() const { return 4 / interleave; }

  int64_t interleave, slack, sums_stride;
  void (*copy_runs)(const RunCopy&);
  void (*multiply)(const IntegerJob&);

  // Returns the sum of the first `depth` elements of a packed row of A.
  int32_t (*sum_row)(const std::byte* a, int64_t depth);

  // Writes the sum of each column of a panel of B.
  void (*sum_columns)(const std::byte* b, int64_t steps, int64_t columns, int32_t* sums);
};

IntegerRoutines FindIntegerRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_INTEGER_GEMM_H_
