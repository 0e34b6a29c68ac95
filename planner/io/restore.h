// The steps by which RestorePlan (planner.h) reuses a saved plan: all of it if this machine's
// kernels agree with it, and otherwise perhaps its offsets. `saved` is always a verified plan.
#ifndef MEMFIT_PLANNER_IO_RESTORE_H_
#define MEMFIT_PLANNER_IO_RESTORE_H_

#include "memfit/planner/buffers/kernel_cache.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/schedule/fold.h"

namespace memfit {

// Gives `saved` the constants of `bound`, so that it shares its weights with the model's other
// plans. `bound` is the graph of the first schedule, whose values keep their ids in a plan. Returns
// false if a constant differs. Only a weight that is not the same object in both graphs is read.
bool RestoreConstants(const Graph& bound, Plan& saved);

// Gives the nodes of `saved` the bodies that they have in `bound`. RestoreKernels then plans those
// anew. Returns false if `bound` has no such node.
bool RestoreBodies(const Graph& bound, Plan& saved);

// Asks the target for each step's kernel as the planner did, and gives the step its recipe or its
// sub-plans. Returns false if a kernel differs from the saved one in its name, strides, workspaces
// or packed input, or cannot overwrite an input that the plan has it overwrite.
bool RestoreKernels(const Folding& folding, KernelCache& kernel_cache, Plan& saved);

// `fresh` is a new plan of the same source. If the two have the same graph, steps and storages,
// copies the saved offsets into `fresh` and returns true.
bool RestoreOffsets(const Plan& saved, Plan& fresh);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_IO_RESTORE_H_
