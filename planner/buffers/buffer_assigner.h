// Buffer assignment: turns a Schedule into a BufferAssignment in which values share storages. It
// runs LowerToSteps and then the passes of alias/, once for each order and tiling that is tried.
#ifndef MEMFIT_PLANNER_BUFFERS_BUFFER_ASSIGNER_H_
#define MEMFIT_PLANNER_BUFFERS_BUFFER_ASSIGNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "memfit/planner/buffers/buffer_assignment.h"
#include "memfit/planner/schedule/fold.h"
#include "memfit/planner/schedule/schedule.h"

namespace memfit {

// `folding` and `kernel_cache` must outlive this.
struct BufferAssigner {
  static constexpr int64_t kNoLimit = INT64_MAX;

  // Lowers `schedule` to steps, and merges storages wherever that does not raise the peak. At the
  // steps whose live bytes exceed `limit`, kernels with less workspace are selected, as far as that
  // lowers the overall peak.
  absl::StatusOr<BufferAssignment> Assign(const Schedule& schedule, int64_t limit = kNoLimit) const;

  // Removes further copies, even where that raises the live bytes, provided that they stay within
  // the present peak.
  void ElideCopiesUnderPeak(BufferAssignment& assignment) const;

  // Lowers `schedule` with the workspace limits that `aliased` used, but merges no storages and
  // removes no copies. For MemoryMode::kNoReuse.
  absl::StatusOr<BufferAssignment> AssignWithoutAliasing(const Schedule& schedule,
                                                         const BufferAssignment& aliased) const;

  const Folding& folding;
  KernelCache& kernel_cache;
  // Whether nodes may become views (see LowerToSteps), and whether the passes of alias/ run.
  bool views = true;
  bool aliases = true;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_BUFFER_ASSIGNER_H_
