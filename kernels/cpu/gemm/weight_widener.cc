#include "memfit/kernels/cpu/gemm/weight_widener.h"

#include <algorithm>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

std::optional<int> IfGiven(const Call& call, size_t input) {
  return input < call.stages[0].arguments.size() && call.inputs[input] ? std::optional<int>(input)
                                                                       : std::nullopt;
}

}  // namespace

WeightParameter::WeightParameter(const Call& call, std::optional<int> input, float otherwise)
    : input_(input), otherwise_(otherwise) {
  if (!input) return;
  const TensorType& type = call.inputs[*input]->type;
  widen_ = FindWidenRoutine(type.dtype);
  width_ = ByteWidth(type.dtype);
  if (type.elements() > 1) stride_ = type.shape.back();
}

void WeightParameter::Load(const Launch& launch, int64_t block, int64_t blocks, int64_t column,
                           int64_t columns, float* to) const {
  if (!is_uniform()) {
    const std::byte* const from = launch.inputs[*input_] + (block * stride_ + column) * width_;
    // The next panel's parameters lie in more streams than the hardware prefetcher follows.
    const int64_t end = std::min(2 * columns, stride_ - column) * width_;
    for (int64_t row = 0; row < blocks; ++row) {
      for (int64_t at = columns * width_; at < end; at += kLineBytes)
        __builtin_prefetch(from + row * stride_ * width_ + at, 0, 2);
    }
    return widen_({from, stride_, to, kMaxPanelColumns, blocks, columns});
  }
  float value = otherwise_;
  if (input_) widen_({launch.inputs[*input_], 0, &value, 0, 1, 1});
  for (int64_t row = 0; row < blocks; ++row)
    std::fill_n(to + row * kMaxPanelColumns, columns, value);
}

WeightFormat WeightWidener::FormatFor(const Call& call) {
  return WeightFormat::ForWidening(call.inputs[1]->type.dtype,
                                   IfGiven(call, kScaleInput).has_value());
}

std::optional<WeightWidener> WeightWidener::For(const Call& call, const Panels& panels) {
  if (panels.dtype() == DType::kFloat32) return std::nullopt;
  const Attributes& attributes = call.attributes();
  return WeightWidener(
      panels, attributes.Has("block_size") ? attributes.Int("block_size") : panels.depth(),
      {call, IfGiven(call, kScaleInput), 1}, {call, IfGiven(call, kZeroPointInput), 0});
}

WeightWidener::WeightWidener(const Panels& panels, int64_t block_size,
                             const WeightParameter& scales, const WeightParameter& zero_points)
    : panels_(panels),
      block_size_(std::min(block_size, panels.depth())),
      scales_(scales),
      zero_points_(zero_points),
      widen_(FindWidenRoutine(panels.dtype())),
      few_rows_(FindFewRowsRoutine(panels.dtype())) {
  const WeightFormat& format = panels.format();
  const bool suits = IsFloat(format.dtype) ? !format.scaled : block_size_ % format.interleave == 0;
  if (!suits) few_rows_ = nullptr;
}

bool WeightWidener::MultiplyFewRows(const Launch& launch, const Panels::Panel& panel, int64_t row,
                                    int64_t rows, const GemmJob& job) const {
  constexpr int64_t kMaxBlocks = 8;
  const WeightFormat& format = panels_.format();
  const int64_t first = row / block_size_, blocks = CeilDiv(row + rows, block_size_) - first;
  if (few_rows_ == nullptr || job.rows.size() > kFewRows || blocks > kMaxBlocks ||
      (row | rows) % format.interleave != 0) {
    return false;
  }
  alignas(64) float scales[kMaxBlocks * kMaxPanelColumns],
      zero_points[kMaxBlocks * kMaxPanelColumns];
  if (format.scaled) {
    scales_.Load(launch, first, blocks, panel.column, panel.columns, scales);
    zero_points_.Load(launch, first, blocks, panel.column, panel.columns, zero_points);
  }
  few_rows_(job, {panels_.RowsOf(launch.inputs[1], panel, row, rows).data(), rows,
                  block_size_ - row % block_size_, block_size_, zero_points, scales,
                  static_cast<float>(format.offset)});
  return true;
}

void WeightWidener::Widen(const Launch& launch, const Panels::Panel& panel, const Part& part,
                          float* to, int64_t stride) const {
  const int64_t end = part.row + part.rows;
  for (int64_t row = part.row, rows = 0; row < end; row += rows) {
    rows = std::min(end - row, block_size_ - row % block_size_);
    for (int64_t column = 0; column < part.columns; column += kMaxPanelColumns) {
      WidenBlock(
          launch, panel,
          {row, rows, part.column + column, std::min(kMaxPanelColumns, part.columns - column)},
          to + (row - part.row) * stride + column, stride);
    }
  }
  const int64_t padding = std::min(stride, AlignUp(part.columns, lanes_)) - part.columns;
  for (int64_t row = 0; padding > 0 && row < part.rows; ++row)
    std::fill_n(to + row * stride + part.columns, padding, 0);
}

// The part lies within one block, and has at most kMaxPanelColumns columns.
void WeightWidener::WidenBlock(const Launch& launch, const Panels::Panel& panel, const Part& part,
                               float* to, int64_t stride) const {
  const auto [row, rows, column, columns] = part;
  const WeightFormat& format = panels_.format();
  const std::byte* const packed = launch.inputs[1] + panels_.OffsetOf(panel);
  float scales[kMaxPanelColumns], zero_points[kMaxPanelColumns];
  if (format.scaled)
    scales_.Load(launch, row / block_size_, 1, panel.column + column, columns, scales);
  if (IsFloat(format.dtype)) {
    widen_({packed + (row * panel.columns + column) * ByteWidth(format.dtype), panel.columns, to,
            stride, rows, columns});
    if (format.scaled) multiply_({{{to, stride}, {scales}}, to, stride, rows, columns});
    return;
  }
  zero_points_.Load(launch, row / block_size_, 1, panel.column + column, columns, zero_points);
  dequantize_({packed + column * 4, panel.columns, BitWidth(format.dtype), row, rows, columns,
               zero_points, scales, static_cast<float>(format.offset), to, stride});
}

}  // namespace memfit::cpu
