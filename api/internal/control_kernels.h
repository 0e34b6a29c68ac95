// The kernels of Branch and Repeat (graph/ops/flow/), which run the sub-plans of their step in its
// workspaces (planner/buffers/control_kernel.h).
#ifndef MEMFIT_API_INTERNAL_CONTROL_KERNELS_H_
#define MEMFIT_API_INTERNAL_CONTROL_KERNELS_H_

#include <memory>
#include <span>

#include "memfit/runtime/executor.h"

namespace memfit {

// `bodies` has the executor of each of the step's sub-plans. The kernel keeps them alive.
Kernel MakeControlKernel(const Plan& plan, const Step& step,
                         std::span<const std::shared_ptr<const Executor>> bodies);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_CONTROL_KERNELS_H_
