// Lowers a Schedule to steps: selects a kernel for each group, and gives every value a storage and
// a layout. It is the first stage of buffer assignment (buffer_assigner.h).
#ifndef MEMFIT_PLANNER_BUFFERS_LOWER_H_
#define MEMFIT_PLANNER_BUFFERS_LOWER_H_

#include "absl/status/statusor.h"
#include "memfit/planner/buffers/buffer_assignment.h"
#include "memfit/planner/schedule/fold.h"
#include "memfit/planner/schedule/schedule.h"

namespace memfit {

// Every intermediate result gets an arena storage of its own. Copies are inserted where a kernel
// wants another layout, and where a graph output would not otherwise fill its own storage in
// row-major order. Values keep their ids, and the nodes are put in step order.
//
// With `views`, a node that only reinterprets its input, such as a Reshape or a Slice, shares the
// input's storage and gets no step. Also, a Concat of a few inputs becomes one copy of each input
// into its slice of the result, which Coalesce can then remove.
absl::StatusOr<BufferAssignment> LowerToSteps(const Schedule& schedule, const Folding& folding,
                                              KernelCache& kernel_cache, bool views);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_LOWER_H_
