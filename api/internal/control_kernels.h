// The kernels of Branch and Repeat (graph/ops/flow/), which run the sub-plans of their step in its
// workspaces (planner/buffers/control_kernel.h).
#ifndef MEMFIT_API_INTERNAL_CONTROL_KERNELS_H_
#define MEMFIT_API_INTERNAL_CONTROL_KERNELS_H_

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "memfit/runtime/executor.h"

namespace memfit {

// The executor of a sub-plan, or the reason why it could not be prepared.
using PreparedBody = absl::StatusOr<std::shared_ptr<const Executor>>;

// `bodies` has one entry for each of the step's sub-plans, and the kernel keeps them alive. Their
// errors are returned, except that a branch whose constants are wrong, as with an index out of
// range, fails only the runs that take it.
absl::StatusOr<Kernel> MakeControlKernel(const Plan& plan, const Step& step,
                                         std::span<const PreparedBody> bodies);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_CONTROL_KERNELS_H_
