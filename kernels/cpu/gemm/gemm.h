// The GEMM driver, for MatMul and for convolutions: it splits the work among threads, blocks it for
// the caches, and calls the microkernel of simd/gemm.h.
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
#include "memfit/kernels/cpu/gemm/panels.h"

namespace memfit::cpu {

// Rows of A per block: enough to hide the streaming of the weights, and few enough for their
// accumulators to fit in L1.
inline constexpr int64_t kBlockRows = 22 * kTileRows;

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

  // A B that is not packed. Its K blocks are copied to workspace 0, unless they can be read in
  // place and either are dense already or have few rows to serve.
  struct UnpackedRhs {
    RowMap matrices;  // For each row of the output, where its B starts.
    int64_t run = 0;  // The number of consecutive rows that share a B.
    int64_t row_stride = 0, column_stride = 0;
  };

  Gemm(Lhs lhs, const Panels& panels, std::optional<UnpackedRhs> unpacked, Epilogue epilogue,
       ThreadPoolPtr pool);

  void Run(const Launch& launch) const;

  // Computes some rows of some panels on the calling thread. B must be packed.
  void Run(const Launch& launch, const WorkSplit::Shard& shard) const;

  const Panels& panels() const { return panels_; }
  const Epilogue& epilogue() const { return epilogue_; }

  double time() const { return split_.time; }
  int64_t workspace_bytes() const { return split_.parts() * k_block_floats_ * kFloatBytes; }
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
  double TimeOf(int64_t rows, int64_t panels) const;

  GemmRoutines routines_ = FindGemmRoutines();
  Lhs lhs_;
  Panels panels_;
  std::optional<UnpackedRhs> unpacked_;
  Epilogue epilogue_;
  ThreadPoolPtr pool_;
  // A block of rows must not cross a multiple of this.
  int64_t run_;
  bool buffers_sums_;  // Whether the sums go to a buffer, not the output, until the epilogue runs.
  const PairRoutines* pairs_ = nullptr;
  int64_t k_block_floats_ = 0;
  std::vector<Segment> segments_;  // Each one's `b_row` counts from the start of its K block.
  std::vector<KBlock> k_blocks_;
  WorkSplit split_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_GEMM_H_
