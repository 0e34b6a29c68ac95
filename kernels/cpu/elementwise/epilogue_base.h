// What the float and the integer epilogue share. An epilogue is the element-wise stages that follow
// the first stage of a call, applied as the kernel writes its output. It computes the leading
// stages that it has a pattern for in registers, and the remaining ones as a FusedElementwise on
// each block while that is in cache.
#ifndef MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_BASE_H_
#define MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_BASE_H_

#include <cmath>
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

// Rows and columns are those of the output's RowMap.
class EpilogueBase {
 public:
  struct Block {
    int64_t row = 0, rows = 0, column = 0, columns = 0;
  };

  int64_t rows() const { return rows_; }

  // A block must not cross a multiple of this many rows.
  int64_t run() const { return run_; }

  // Returns the inputs that the output may overwrite in place. There may be more of them with
  // `own_memory`, which says that the kernel keeps its sums in a buffer of its own.
  std::vector<int> Overwritable(bool own_memory) const;

  // The estimated number of vector instructions that the remaining stages spend on one vector.
  int64_t operations() const { return rest_ ? rest_->operations() : 0; }

 protected:
  struct Bounds {
    float low = -INFINITY, high = INFINITY;
  };

  // The output must be contiguous along `column_axis`. With a `slice`, only that part of the output
  // is written.
  EpilogueBase(const Call& call, int column_axis, const StridedSlice* slice);

  // Whether the call has that stage, and it is of that kind.
  static bool StageIs(const Call& call, size_t stage, ElementwiseKind kind);
  static bool IsResultOf(const Argument& argument, size_t stage);

  // If the stage is of that kind, and combines the previous stage's result with an input, returns
  // the input's index.
  static std::optional<int> OtherInput(const Call& call, size_t stage, ElementwiseKind kind);

  // Like OtherInput, for an Add of an input whose columns are contiguous.
  std::optional<int> AddedInput(const Call& call, size_t stage) const;

  // If the stage is a Relu, or a Clip with known bounds, of the previous stage's result, returns
  // its bounds.
  static std::optional<Bounds> ClipAt(const Call& call, size_t stage);

  // Makes the stages from `stage` on, if there are any, the remaining ones.
  void LeaveRest(const Call& call, size_t stage);
  bool has_rest() const { return rest_.has_value(); }

  // Runs the remaining stages on a block of the last leading stage's results.
  void RunRest(const Launch& launch, const Block& block, const Rows& incoming) const;

  RowMap output_;
  std::vector<RowMap> inputs_;
  std::optional<int> addend_;  // The input, such as a residual, that a leading stage adds.

 private:
  // The inputs that `rest_` reads, and those of them that are not constant and have the output's
  // type and shape.
  std::vector<int> read_by_rest_, whole_in_rest_;
  int64_t rows_ = 0, run_ = 0, output_width_;
  std::optional<FusedElementwise> rest_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_BASE_H_
