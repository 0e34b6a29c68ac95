// The choosers of the CPU's kernels for sampling and for detection. See common/kernels.h.
#ifndef MEMFIT_KERNELS_CPU_VISION_KERNELS_H_
#define MEMFIT_KERNELS_CPU_VISION_KERNELS_H_

#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {

// These take float32, and no empty operand.
Choice ChooseGridSample(Call& call, const ThreadPoolPtr& pool);
Choice ChooseRoiAlign(Call& call, const ThreadPoolPtr& pool);

// These take the types that their ops allow, and empty operands.
Choice ChooseFindUnique(Call& call, const ThreadPoolPtr& pool);
Choice ChooseSelectBoxes(Call& call, const ThreadPoolPtr& pool);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_VISION_KERNELS_H_
