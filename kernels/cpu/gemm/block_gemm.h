// The kernel for a MixedMatMul that allows its activations to be rounded to int8, on the driver of
// blocks.h and the microkernel of simd/quantized/block_gemm.h.
#ifndef MEMFIT_KERNELS_CPU_GEMM_BLOCK_GEMM_H_
#define MEMFIT_KERNELS_CPU_GEMM_BLOCK_GEMM_H_

#include <cstdint>
#include <vector>

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/elementwise/epilogue.h"
#include "memfit/kernels/cpu/gemm/blocks.h"
#include "memfit/kernels/cpu/gemm/weight_widener.h"
#include "memfit/kernels/cpu/simd/quantized/block_gemm.h"

namespace memfit::cpu {

class BlockGemm {
 public:
  // Whether the call allows this kernel, and it is faster than widening the weights.
  static bool Suits(const Call& call);

  // The elements of each of A's `rows` must be contiguous.
  BlockGemm(const Call& call, RowMap rows, const Panels& panels, Epilogue epilogue,
            ThreadPoolPtr pool);

  void Run(const Launch& launch) const;

  double time() const { return blocks_.split.time; }
  int64_t workspace_bytes() const { return blocks_.split.parts() * part_bytes_; }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(false); }

 private:
  class Worker;

  BlockRoutines routines_;
  RowMap rows_;
  Panels panels_;
  WeightWidener weights_;
  Epilogue epilogue_;
  ThreadPoolPtr pool_;
  int64_t group_size_, group_count_, block_count_;
  bool has_one_zero_point_;
  GemmBlocks blocks_;
  // A thread's workspace holds the scales and zero points of a panel, and then a block of A. These
  // are the offsets of the later parts, and its size.
  int64_t zero_points_at_ = 0, groups_at_ = 0, elements_at_ = 0, part_bytes_ = 0;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_BLOCK_GEMM_H_
