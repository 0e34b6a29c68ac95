#include "memfit/kernels/cpu/common/loop_tiling.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

// Columns per tile if an operand is transposed: few enough that its cache lines are still cached
// for the next row.
constexpr int64_t kTransposedColumns = 32;

}  // namespace

LoopTiling::LoopTiling(const Shape& shape, std::span<const Strides> operands,
                       int64_t tile_elements) {
  const AxisOrder order = OrderOf(shape, operands[0]);
  for (const int index : order | std::views::reverse) {
    if (shape[index] == 1) continue;
    Axis axis{.extent = shape[index]};
    for (const Strides& strides : operands) axis.strides.push_back(strides[index]);
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * axes_.back().extent;
    };
    if (!axes_.empty() && std::ranges::equal(axis.strides, axes_.back().strides, continues)) {
      axes_.back().extent *= axis.extent;
    } else {
      axes_.push_back(std::move(axis));
    }
  }
  while (axes_.size() < 2) axes_.push_back({.strides = Strides(operands.size(), 1)});

  int64_t columns = tile_elements;
  for (size_t operand = 1; operand < operands.size(); ++operand) {
    if (std::abs(column_stride(operand)) <= 1) continue;
    const auto inner = std::ranges::find_if(
        axes_, [&](const Axis& axis) { return axis.strides[operand] == 1 && axis.extent > 1; });
    if (inner == axes_.end()) continue;
    std::rotate(axes_.begin() + 1, inner, inner + 1);
    columns = std::max(kTransposedColumns, tile_elements / axes_[1].extent);
    break;
  }
  axes_[0].step = std::clamp<int64_t>(axes_[0].extent, 1, columns);
  axes_[1].step = tile_elements / axes_[0].step;
  for (Axis& axis : axes_) tiles_ *= axis.count = CeilDiv(axis.extent, axis.step);
}

LoopTiling::Tile LoopTiling::Locate(int64_t tile, int64_t* offsets) const {
  const size_t operands = axes_[0].strides.size();
  std::fill_n(offsets, operands, 0);
  int64_t starts[2] = {};
  for (size_t i = 0; tile > 0; ++i) {
    const Axis& axis = axes_[i];
    const int64_t start = tile % axis.count * axis.step;
    tile /= axis.count;
    if (i < 2) starts[i] = start;
    for (size_t operand = 0; operand < operands; ++operand)
      offsets[operand] += start * axis.strides[operand];
  }
  return {std::min(axes_[1].step, axes_[1].extent - starts[1]),
          std::min(axes_[0].step, axes_[0].extent - starts[0])};
}

}  // namespace memfit::cpu
