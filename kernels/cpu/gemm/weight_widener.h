// Turns a part of a narrow, packed weight matrix into float32, inside a launch.
#ifndef MEMFIT_KERNELS_CPU_GEMM_WEIGHT_WIDENER_H_
#define MEMFIT_KERNELS_CPU_GEMM_WEIGHT_WIDENER_H_

#include <cstdint>
#include <optional>

#include "memfit/kernels/cpu/gemm/panels.h"
#include "memfit/kernels/cpu/simd/convert.h"
#include "memfit/kernels/cpu/simd/quantized/dequantize.h"

namespace memfit::cpu {

// The scales or the zero points of weights: an input that is one number, or is dense with a row for
// each block of the weights' rows and a column for each of their columns.
class WeightParameter {
 public:
  // With no such input, every element is `otherwise`.
  WeightParameter(const Call& call, std::optional<int> input, float otherwise);

  bool is_uniform() const { return stride_ == 0; }

  // Writes `columns` columns of `blocks` blocks as float32, in rows of kMaxPanelColumns.
  void Load(const Launch& launch, int64_t block, int64_t blocks, int64_t column, int64_t columns,
            float* to) const;

 private:
  std::optional<int> input_;
  float otherwise_;
  ConvertRoutine widen_ = nullptr;
  int64_t width_ = 0, stride_ = 0;
};

// The weights are input 1, and their values are (element - zero point) * scale.
class WeightWidener {
 public:
  // The inputs of a Mixed op.
  static constexpr int kScaleInput = 3, kZeroPointInput = 4;

  // Returns the format in which to pack the weights of a float32 or a Mixed op.
  static WeightFormat FormatFor(const Call& call);

  // Returns the widener for such an op, or nothing if its weights are float32.
  static std::optional<WeightWidener> For(const Call& call, const Panels& panels);

  WeightWidener(const Panels& panels, int64_t block_size, const WeightParameter& scales,
                const WeightParameter& zero_points);

  // Some rows and columns of one panel.
  struct Part {
    int64_t row = 0, rows = 0, column = 0, columns = 0;
  };

  // Writes the part in rows that are `stride` apart, and pads them to whole vectors with zeros.
  void Widen(const Launch& launch, const Panels::Panel& panel, const Part& part, float* to,
             int64_t stride) const;

  // Runs a job of contiguous rows and one segment on the `rows` rows of the panel from `row` on,
  // without a widened copy. Returns false if that does not apply.
  bool MultiplyFewRows(const Launch& launch, const Panels::Panel& panel, int64_t row, int64_t rows,
                       const GemmJob& job) const;

  // The estimated number of vector instructions for one vector of weights.
  int operations() const { return IsHalf(panels_.dtype()) ? 3 : 6; }

  int64_t block_size() const { return block_size_; }
  const WeightParameter& scales() const { return scales_; }
  const WeightParameter& zero_points() const { return zero_points_; }

 private:
  void WidenBlock(const Launch& launch, const Panels::Panel& panel, const Part& part, float* to,
                  int64_t stride) const;

  Panels panels_;
  int64_t block_size_;
  WeightParameter scales_, zero_points_;
  int64_t lanes_ = FindGemmRoutines().lanes;
  ConvertRoutine widen_;
  DequantizeRoutine dequantize_ = FindDequantizeRoutine();
  FewRowsRoutine few_rows_;
  MapRoutine multiply_ = FindMapRoutine("Mul");
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_WEIGHT_WIDENER_H_
