// Loop tiling for the element-wise and copy kernels: cuts the index space of strided operands into
// cache-sized 2-D tiles. It works within one step, unlike the planner's tiling of a graph.
#ifndef MEMFIT_KERNELS_CPU_COMMON_LOOP_TILING_H_
#define MEMFIT_KERNELS_CPU_COMMON_LOOP_TILING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/graph/tensor/layout.h"

namespace memfit::cpu {

// Columns run along the first operand's innermost axis. Adjacent axes are merged where every
// operand's strides allow it. If another operand is transposed, rows run along its innermost axis.
class LoopTiling {
 public:
  struct Tile {
    int64_t rows = 0;
    int64_t columns = 0;
  };

  // Each operand has strides for `shape`. A tile has at most `tile_elements`.
  LoopTiling(const Shape& shape, std::span<const Strides> operands, int64_t tile_elements);

  int64_t tiles() const { return tiles_; }
  int64_t row_stride(int operand) const { return axes_[1].strides[operand]; }
  int64_t column_stride(int operand) const { return axes_[0].strides[operand]; }

  // Returns a tile's size, and writes its offset in each operand, in elements, to `offsets`.
  Tile Locate(int64_t tile, int64_t* offsets) const;

 private:
  struct Axis {
    int64_t extent = 1;
    Strides strides;   // By operand.
    int64_t step = 1;  // The extent of one tile.
    int64_t count = 1;
  };

  std::vector<Axis> axes_;  // Columns, rows, and the others outward.
  int64_t tiles_ = 1;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_COMMON_LOOP_TILING_H_
