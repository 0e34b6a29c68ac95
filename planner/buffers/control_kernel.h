// Chooses the kernel of a Branch or a Repeat, which runs the plans of the node's bodies.
//
// The step's first workspace is the arena of whichever body is running, so branches share their
// bytes. A Repeat has one more workspace for each carried value: a trip reads the value from there
// and writes the step's output, or the other way round.
#ifndef MEMFIT_PLANNER_BUFFERS_CONTROL_KERNEL_H_
#define MEMFIT_PLANNER_BUFFERS_CONTROL_KERNEL_H_

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "memfit/planner/target.h"

namespace memfit {

// Returns the plan of a body, for the host.
using PlanBody = std::function<absl::StatusOr<std::shared_ptr<const Plan>>(const GraphPtr&)>;

// Like Target::Choose, for a call whose op has bodies. Every operand is made row-major.
absl::StatusOr<KernelChoice> ChooseControlKernel(Call& call, const PlanBody& plan_body);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_CONTROL_KERNEL_H_
