// The checks on a plan that do not depend on the order of its steps.
#ifndef MEMFIT_PLANNER_VERIFY_STRUCTURE_H_
#define MEMFIT_PLANNER_VERIFY_STRUCTURE_H_

#include <string>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"

namespace memfit {

// For each value, the one whose bytes it reads: itself, unless it is a view.
using Roots = IdVector<ValueId, ValueId>;

// Checks ids, types, bounds, alignments, views, counts, and that each step has its nodes' operands.
absl::StatusOr<Roots> CheckStructure(const Plan& plan);

// "step 3 (node 'conv1' (Conv))", for messages.
std::string Describe(const Plan& plan, StepId step);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_STRUCTURE_H_
