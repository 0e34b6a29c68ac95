// Kernel selection for the planner's passes: asks the Target, and caches its answers.
#ifndef MEMFIT_PLANNER_BUFFERS_KERNEL_CACHE_H_
#define MEMFIT_PLANNER_BUFFERS_KERNEL_CACHE_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "memfit/planner/buffers/control_kernel.h"
#include "memfit/planner/target.h"

namespace memfit {

// The target's answer for one call, with its estimated time.
struct SelectedKernel {
  int64_t workspace_bytes() const;

  Call call;  // The call, with the strides that the kernel wants.
  KernelChoice choice;
  double nanoseconds = 0;
  KernelRequest request;
};

using SelectedKernelPtr = std::shared_ptr<const SelectedKernel>;

// Networks repeat their layers, and tiles repeat too, so equal calls share one SelectedKernel and
// one recipe. Not thread-safe.
class KernelCache {
 public:
  // `target` must outlive this.
  KernelCache(const Target& target, PlanBody plan_body)
      : target_(target), plan_body_(std::move(plan_body)) {}

  void Clear() { cache_.clear(); }

  absl::StatusOr<SelectedKernelPtr> Choose(const Call& call);

  // Returns a replacement for `kernel` that needs less workspace, within `workspace_limit` if
  // possible. Returns `kernel` itself if that is within the limit, or if the target has none
  // smaller.
  SelectedKernelPtr WithLessWorkspace(const SelectedKernelPtr& kernel, int64_t workspace_limit);

  // Returns the kernel for `call` if it can replace `kernel`, and otherwise null. It must accept
  // the call's strides, pack the same input in the same format, and be able to overwrite the same
  // inputs.
  SelectedKernelPtr ChooseReplacement(const SelectedKernel& kernel, const Call& call);

 private:
  const Target& target_;
  PlanBody plan_body_;
  absl::flat_hash_map<Call, SelectedKernelPtr, CallHash> cache_;
};

// Estimates the time of a memory-bound kernel that reads and writes `bytes` in all.
double NanosecondsToMove(int64_t bytes);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_KERNEL_CACHE_H_
