// The fused epilogue of a GEMM, a convolution or a pool: the element-wise stages that follow the
// first stage of a call, applied as the kernel writes its output.
#ifndef MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_H_
#define MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "memfit/kernels/cpu/common/row_map.h"
#include "memfit/kernels/cpu/elementwise/fused_elementwise.h"

namespace memfit::cpu {

// The part of a tensor that takes every `steps`-th element from `starts` on, and has `shape`.
struct StridedSlice {
  Shape shape, starts, steps;
};

// A leading bias, addend (such as a residual) and clip are applied in registers: the accumulators
// start from Bias, and a Sink does the other two. The remaining stages run as a FusedElementwise on
// each block while it is in cache. Rows and columns are those of the output's RowMap.
class Epilogue {
 public:
  struct Block {
    int64_t row = 0, rows = 0, column = 0, columns = 0;
  };

  // Whether the kernel starts its accumulators from Bias. A pool cannot.
  enum class Start : bool { kWithoutBias, kFromBias };

  // The output must be contiguous along `column_axis`. A third input of the first stage is that
  // stage's own bias, and must be dense. With a `slice`, only that part of the output is written.
  Epilogue(const Call& call, int column_axis, Start start, const StridedSlice* slice = nullptr);

  int64_t rows() const { return rows_; }

  // A block must not cross a multiple of this many rows.
  int64_t run() const { return run_; }

  // Returns the initial values of the accumulators from `column` on, or null for zeros.
  const float* Bias(const Launch& launch, int64_t column) const;

  // Returns the sink for a block's accumulators. Once they are stored, the kernel must call
  // FinishBlock, which runs the remaining stages.
  Sink SinkFor(const Launch& launch, const Block& block) const;
  void FinishBlock(const Launch& launch, const Block& block, const Sink& sink) const {
    if (rest_) RunRest(launch, block, sink);
  }

  // Returns the inputs that the output may overwrite in place. There may be more of them with
  // `own_memory`, which says that the kernel redirects the sink to a buffer of its own.
  std::vector<int> Overwritable(bool own_memory) const;

  // The estimated number of vector instructions that FinishBlock spends on one vector.
  int64_t operations() const { return rest_ ? rest_->operations() : 0; }

 private:
  std::optional<int> AddedInput(const Call& call, size_t stage) const;
  bool TakeClip(const Call& call, size_t stage);
  void RunRest(const Launch& launch, const Block& block, const Sink& sink) const;

  RowMap output_;
  std::vector<RowMap> inputs_;
  // The inputs that `rest_` reads, and those of them that are not constant and have the output's
  // type and shape.
  std::vector<int> read_by_rest_, whole_in_rest_;
  int64_t rows_ = 0, run_ = 0;
  std::optional<int> bias_, addend_;
  float low_ = -INFINITY, high_ = INFINITY;
  // The stages after the bias, the addend and the clip.
  std::optional<FusedElementwise> rest_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_H_
