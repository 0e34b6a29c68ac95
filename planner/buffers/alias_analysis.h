// The analysis that the aliasing passes share: each storage's values, accesses and lifetime, and
// the live bytes at each step. The passes edit a BufferAssignment through it, which keeps it
// current.
#ifndef MEMFIT_PLANNER_BUFFERS_ALIAS_ANALYSIS_H_
#define MEMFIT_PLANNER_BUFFERS_ALIAS_ANALYSIS_H_

#include <cstdint>
#include <vector>

#include "memfit/graph/op.h"
#include "memfit/planner/analysis/lifetimes.h"
#include "memfit/planner/analysis/memory_profile.h"
#include "memfit/planner/buffers/buffer_assignment.h"

namespace memfit {

// The assignment must outlive this. Compacting it renumbers its steps and storages, and so
// invalidates the analysis.
class AliasAnalysis {
 public:
  // A read or a write of one value by one step.
  struct Access {
    bool writes() const { return input < 0; }

    StepId step;
    ValueId value;
    int input = -1;  // The index among the step's inputs, or -1 for a write.
  };

  // The peak of live arena bytes over the lifetimes of two storages, without and with merging them.
  struct Peaks {
    int64_t apart = 0, merged = 0;
  };

  explicit AliasAnalysis(BufferAssignment& assignment);

  BufferAssignment& assignment() const { return assignment_; }
  const MemoryProfile& profile() const { return profile_; }
  const Lifetime& lifetime(StorageId id) const { return lifetimes_[id]; }
  const Values& values(StorageId id) const { return values_[id]; }
  const std::vector<Access>& accesses(StorageId id) const { return accesses_[id]; }  // In no order.
  Region RegionOf(ValueId value) const;

  // Whether the kinds, spaces, sizes and alignments allow the values of `from` to move into `into`.
  // Lifetimes are not checked.
  bool CanMerge(StorageId from, StorageId into) const;

  // Merge moves the values of `from` into `into`, which grows if it is the smaller, and leaves
  // their layouts as they are. PeaksIfMerged predicts the effect, and leaves everything unchanged.
  Peaks PeaksIfMerged(StorageId from, StorageId into);
  void Merge(StorageId from, StorageId into);

  // Empties the step of a copy, whose node thereby becomes a view. Compact() removes the step.
  void RemoveCopy(StepId step);

  void SetKernel(StepId step, SelectedKernelPtr kernel);

 private:
  // Adds an arena storage's bytes over its lifetime, or subtracts them if `sign` is -1.
  void AddToProfile(StorageId id, int sign);

  BufferAssignment& assignment_;
  Plan& plan_;
  MemoryProfile profile_;  // The live bytes of all the arenas.
  IdVector<StorageId, Lifetime> lifetimes_;
  IdVector<StorageId, Values> values_;
  IdVector<StorageId, std::vector<Access>> accesses_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_ALIAS_ANALYSIS_H_
