// A BufferAssignment is a plan that has steps, storages and layouts but no offsets yet, together
// with the kernel selected for each step. LowerToSteps makes it, and the passes in this folder edit
// it.
#ifndef MEMFIT_PLANNER_BUFFERS_BUFFER_ASSIGNMENT_H_
#define MEMFIT_PLANNER_BUFFERS_BUFFER_ASSIGNMENT_H_

#include "absl/container/flat_hash_set.h"
#include "memfit/planner/buffers/kernel_cache.h"
#include "memfit/planner/plan.h"

namespace memfit {

struct BufferAssignment {
  struct StepInfo {
    SelectedKernelPtr kernel;
    // The step's group in the Schedule. An inserted copy has the group that needs it.
    int group = 0;
  };

  // Gives a step this kernel, and new storages for its workspaces.
  void SetKernel(StepId id, SelectedKernelPtr kernel);

  StorageId AddStorage(StorageKind kind, SpaceId space, int64_t bytes, int64_t alignment);

  // Removes the steps that have no node, and the storages that hold nothing.
  void Compact();

  // The estimated time of all the steps.
  double nanoseconds() const;

  Plan plan;
  IdVector<StepId, StepInfo> step_info;

  // Storages for which an Opaque node asked for extra alignment. They must not be merged into a
  // graph output, which callers align only to its element size. Compact() clears the set.
  absl::flat_hash_set<StorageId> aligned;
};

// Sets the strides of the call's inputs to those of the values `inputs`, where `plan` has placed
// them.
void TakeStrides(const Plan& plan, std::span<const ValueId> inputs, Call& call);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_BUFFER_ASSIGNMENT_H_
