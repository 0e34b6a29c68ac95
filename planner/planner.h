// A graph in, a verified plan out.
//
//   absl::StatusOr<Plan> plan = MakePlan(graph, target, {.bindings = {{"batch", 8}}});
#ifndef MEMFIT_PLANNER_PLANNER_H_
#define MEMFIT_PLANNER_PLANNER_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/target.h"

namespace memfit {

struct PlanOptions {
  MemoryMode memory = MemoryMode::kAuto;

  // The extent of each symbol that `inputs` does not give.
  Bindings bindings;

  // The types of the tensors that will be fed, if they are known. Else those declared.
  std::optional<std::vector<TensorType>> inputs;

  // Without this, nothing is recognised, fused, viewed or done in place, and each node that the
  // target has a kernel for is one step. That is for checking the result of all those.
  bool optimize = true;
};

// The same arguments give the same plan: nothing is timed. Weights are not read.
absl::StatusOr<Plan> MakePlan(const GraphPtr& source, const Target& target,
                              const PlanOptions& options = {});

// MakePlan, up to the offsets: none is assigned, and nothing is verified.
absl::StatusOr<Plan> Schedule(const GraphPtr& source, const Target& target,
                              const PlanOptions& options);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PLANNER_H_
