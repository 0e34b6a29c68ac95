// The GEMM driver that the float, integer and block-quantised kernels share. The output is cut into
// blocks of rows by panels of B. Each thread takes one rectangle of these, and multiplies each
// block of rows of A by each of its panels in turn.
#ifndef MEMFIT_KERNELS_CPU_GEMM_BLOCKS_H_
#define MEMFIT_KERNELS_CPU_GEMM_BLOCKS_H_

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/row_map.h"
#include "memfit/kernels/cpu/gemm/panels.h"

namespace memfit::cpu {

// The most rows of A per block: enough to hide the streaming of the weights, and few enough for
// their accumulators to fit in L1.
inline constexpr int64_t kBlockRows = 22 * kTileRows;

// A B that is not packed beforehand, so that the kernel reads or copies it in each launch.
struct UnpackedRhs {
  RowMap matrices;  // For each row of the output, where its B starts.
  int64_t run = 0;  // The number of consecutive rows that share a B.
  // For the filters of a convolution, `row_stride` is between channels, and taps are adjacent.
  int64_t row_stride = 0, column_stride = 0;
};

// The estimated times of the work on one block of `rows` rows.
struct BlockCosts {
  absl::FunctionRef<double(int64_t rows, int64_t columns)> multiply;  // By one panel.
  int64_t depth = 0;
  int64_t activation_bytes = kFloatBytes;  // The size of an element of A and of the output.
  // Vector instructions for each vector of the output, of B, and of A.
  double per_result = 0, per_weight = 0, per_element = 0;
};

struct GemmBlocks {
  // Returns the size of the first of the fewest blocks, of about equal size, that `rows` make.
  int64_t BlockRows(int64_t rows) const;

  // Lowers `max_rows` for a kernel that keeps a copy of a block's rows of A, of `row_bytes` each.
  void LimitRows(const Panels& panels, int64_t row_bytes, int64_t workspace_bytes);

  // The most rows that a block of `split` has.
  int64_t LargestBlock() const;

  // Sets `split` to the fastest division of `rows` rows and the panels among the threads.
  void Split(int threads, int64_t rows, const Panels& panels, const BlockCosts& costs);

  // Calls the worker's `StartRows(row, rows)` for each block of rows of the shard, and then its
  // `Multiply(panel, next)` for each panel. `next` is the panel after that, or null at the end.
  template <typename Worker>
  void Run(const WorkSplit::Shard& shard, const Panels& panels, Worker&& worker) const {
    const auto [row_begin, row_end, panel_begin, panel_end] = shard;
    for (int64_t row = row_begin, rows = 0; row < row_end; row += rows) {
      rows = BlockRows(std::min(row_end - row, run - row % run));
      worker.StartRows(row, rows);
      for (int64_t index = panel_begin; index < panel_end; ++index) {
        const bool last = index + 1 == panel_end;
        const Panels::Panel next = panels[last ? panel_begin : index + 1];
        worker.Multiply(panels[index], last && row + rows == row_end ? nullptr : &next);
      }
    }
  }

  // Runs all of `split`, each shard with a `Worker(kernel, launch, part)` on its thread's stack.
  template <typename Worker, typename Kernel>
  void RunAll(ThreadPool& pool, const Panels& panels, const Kernel& kernel,
              const Launch& launch) const {
    const auto run_part = [&](int part) {
      Run(split.ShardOf(part), panels, Worker(kernel, launch, part));
    };
    split.parts() == 1 ? run_part(0) : pool.Run(split.parts(), run_part);
  }

  int64_t run = 0;                // A block of rows must not cross a multiple of this.
  int64_t max_rows = kBlockRows;  // A multiple of kTileRows.
  WorkSplit split;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_BLOCKS_H_
