// How the CPU kernels that work along an axis view a dense tensor.
#ifndef MEMFIT_KERNELS_CPU_REDUCE_AXIS_EXTENTS_H_
#define MEMFIT_KERNELS_CPU_REDUCE_AXIS_EXTENTS_H_

#include <cstdint>

namespace memfit::cpu {

// The tensor's shape in memory order as [outer, length, inner]. `length` covers the axis that the
// kernel works along, or several such axes that are adjacent in memory.
struct AxisExtents {
  int64_t outer = 1, length = 1, inner = 1;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_REDUCE_AXIS_EXTENTS_H_
