// The float32 kernel for MatMul and for convolutions, and for their Mixed forms, on the driver of
// blocks.h and the microkernel of simd/gemm.h.
#ifndef MEMFIT_KERNELS_CPU_GEMM_GEMM_H_
#define MEMFIT_KERNELS_CPU_GEMM_GEMM_H_

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/window.h"
#include "memfit/kernels/cpu/elementwise/epilogue.h"
#include "memfit/kernels/cpu/gemm/blocks.h"
#include "memfit/kernels/cpu/gemm/panels.h"
#include "memfit/kernels/cpu/gemm/weight_widener.h"

namespace memfit::cpu {

// Computes epilogue(A B), where A is input 0 and B is input 1. Each block of rows of A is
// multiplied by each panel of B in turn, one K block (a range of the depth) at a time, while the
// next K block is prefetched. Each sum's terms are added in the same order however the work is
// divided.
class Gemm {
 public:
  // Where the rows of A lie: in a strided tensor, or under a convolution's windows.
  struct Lhs {
    std::variant<RowMap, Window> rows;
    int64_t step = 1;  // The stride between the elements (channels) of a row.
  };

  // Workspace 0 holds one K block for each thread, if B is narrow or `unpacked`. An unpacked one is
  // read in place instead if it can be, and either is dense already or has few rows to serve.
  Gemm(Lhs lhs, const Panels& panels, std::optional<UnpackedRhs> unpacked,
       const std::optional<WeightWidener>& widener, Epilogue epilogue, ThreadPoolPtr pool);

  void Run(const Launch& launch) const;

  // Computes some rows of some panels on the calling thread. B must be packed. If it is
  // narrow, `k_block` must have space for k_block_floats().
  void Run(const Launch& launch, const WorkSplit::Shard& shard, float* k_block) const;
  int64_t k_block_floats() const { return k_block_floats_; }

  const Panels& panels() const { return panels_; }
  const std::optional<WeightWidener>& widener() const { return widener_; }
  const Epilogue& epilogue() const { return epilogue_; }

  double time() const { return blocks_.split.time; }
  int64_t workspace_bytes() const { return blocks_.split.parts() * k_block_floats_ * kFloatBytes; }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(true); }

 private:
  // The segments [first, first + count), which lie within the rows [b_row, b_row + depth) of B.
  struct KBlock {
    int64_t first = 0, count = 0;
    int64_t b_row = 0, depth = 0;
    int64_t chunk = 0;  // Its index among the panel's chunks, if each K block is one chunk.
  };

  class Worker;

  void SplitIntoKBlocks(std::span<const Segment> taps);
  void SplitAmongThreads();

  GemmRoutines routines_ = FindGemmRoutines();
  Lhs lhs_;
  Panels panels_;
  std::optional<UnpackedRhs> unpacked_;
  std::optional<WeightWidener> widener_;
  Epilogue epilogue_;
  ThreadPoolPtr pool_;
  GemmBlocks blocks_;
  bool buffers_sums_;  // Whether the sums go to a buffer, not the output, until the epilogue runs.
  const PairRoutines* pairs_ = nullptr;
  int64_t k_block_floats_ = 0;
  std::vector<Segment> segments_;  // Each one's `b_row` counts from the start of its K block.
  std::vector<KBlock> k_blocks_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_GEMM_H_
