// The kernel for QuantizedMatMul and QuantizedConv, on the driver of blocks.h and the microkernel
// of simd/quantized/integer_gemm.h.
#ifndef MEMFIT_KERNELS_CPU_GEMM_INTEGER_GEMM_H_
#define MEMFIT_KERNELS_CPU_GEMM_INTEGER_GEMM_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/elementwise/integer_epilogue.h"
#include "memfit/kernels/cpu/gemm/blocks.h"
#include "memfit/kernels/cpu/gemm/row_packer.h"

namespace memfit::cpu {

// Computes epilogue((A - a) (B - b)) from the inputs A, B, a and b. The zero point b must be dense.
// The microkernel multiplies A and B as they are, and the zero points come in as sums:
//
//   (A - a) (B - b) = A B - a (column sums of B) - (row sums of A - a depth) b
class IntegerGemm {
 public:
  IntegerGemm(const Call& call, RowPacker lhs, const Panels& panels,
              std::optional<UnpackedRhs> unpacked, int column_axis, ThreadPoolPtr pool);

  void Run(const Launch& launch) const;

  double time() const { return blocks_.split.time; }
  int64_t workspace_bytes() const { return blocks_.split.parts() * (a_bytes_ + b_bytes_); }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(true); }

 private:
  class Worker;

  IntegerRoutines routines_ = FindIntegerRoutines();
  RowPacker lhs_;
  Panels panels_;
  std::optional<UnpackedRhs> unpacked_;
  IntegerEpilogue epilogue_;
  ThreadPoolPtr pool_;
  int64_t b_zero_points_;  // One, or one for each column.
  GemmBlocks blocks_;
  int64_t a_bytes_ = 0, b_bytes_ = 0;  // A thread's copies of a block of A and of a panel of B.
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_INTEGER_GEMM_H_
