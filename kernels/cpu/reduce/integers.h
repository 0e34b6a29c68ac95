// The CPU kernels for reductions, ArgMax and ArgMin of bools and of integers of 8 to 64 bits. Their
// operands are dense and not empty.
#ifndef MEMFIT_KERNELS_CPU_REDUCE_INTEGERS_H_
#define MEMFIT_KERNELS_CPU_REDUCE_INTEGERS_H_

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/reduce/axis_extents.h"

namespace memfit::cpu {

// Sums and products wrap.
KernelChoice IntegerReduction(DType dtype, AxisExtents extents, Reduction kind,
                              const ThreadPoolPtr& pool);

// Among equal elements it finds the first, or the last if `last` is set.
KernelChoice IntegerArg(DType dtype, AxisExtents extents, bool largest, bool last,
                        const ThreadPoolPtr& pool);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_REDUCE_INTEGERS_H_
