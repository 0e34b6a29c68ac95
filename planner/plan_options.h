// The options that MakePlan takes.
#ifndef MEMFIT_PLANNER_PLAN_OPTIONS_H_
#define MEMFIT_PLANNER_PLAN_OPTIONS_H_

#include <optional>
#include <set>
#include <vector>

#include "memfit/planner/plan.h"

namespace memfit {

// The members of PlanSettings are repeated here, because a designated initializer cannot name a
// member of a base class.
struct PlanOptions {
  // Converts from and to the options that a plan remembers.
  static PlanOptions From(const PlanSettings& settings) {
    return {.memory = settings.memory,
            .goal = settings.goal,
            .budget = settings.budget,
            .without = settings.without,
            .value_bounds = settings.value_bounds};
  }
  PlanSettings settings() const { return {memory, goal, budget, without, value_bounds}; }

  MemoryMode memory = MemoryMode::kAuto;
  Goal goal = Goal::kSpeed;

  // A cap on the plan's `working_bytes`. The goal's plan is taken if it fits, and otherwise the
  // fastest plan that does. If none does, the error is OutOfRange and gives the least budget that
  // would do.
  std::optional<int64_t> budget;

  // The extent of each symbol that `inputs` does not give.
  Bindings bindings;

  // The types of the tensors that will be fed, if they are known. Otherwise the declared types
  // apply.
  std::optional<std::vector<TensorType>> inputs;

  // If false, nothing is recognised, fused, viewed or done in place, and each node that the target
  // has a kernel for is one step. Such a plan is the baseline for checking those optimisations.
  bool optimize = true;

  // Passes to leave out, for seeing what each is worth.
  std::set<Pass> without;

  // By a value's name, the most that it holds. This bounds the shapes that are computed from it.
  Bindings value_bounds;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PLAN_OPTIONS_H_
