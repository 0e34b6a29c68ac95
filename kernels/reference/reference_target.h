// A Target with a simple, slow kernel for every op and element type. The tests compare the tuned
// kernels with these, and CpuTarget falls back on them where it has no tuned kernel.
#ifndef MEMFIT_KERNELS_REFERENCE_REFERENCE_TARGET_H_
#define MEMFIT_KERNELS_REFERENCE_REFERENCE_TARGET_H_

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "memfit/kernels/reference/job.h"
#include "memfit/planner/target.h"

namespace memfit {

// The kernels run on the calling thread, take any strides, and compute in at least float64.
class ReferenceTarget : public Target {
 public:
  ReferenceTarget();

  bool HasKernel(const Op& op) const override { return kernels_.contains(op.name); }

  // If there is no kernel for the call, as for an Opaque node, the choice has no recipe.
  absl::StatusOr<KernelChoice> Choose(Call& call) const override;

  absl::StatusOr<std::vector<Literal>> Evaluate(const Graph& graph, const Node& node,
                                                Arguments arguments) const override;

 private:
  absl::flat_hash_map<std::string_view, reference::Entry> kernels_;
};

}  // namespace memfit

#endif  // MEMFIT_KERNELS_REFERENCE_REFERENCE_TARGET_H_
