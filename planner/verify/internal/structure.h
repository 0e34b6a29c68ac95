// The verifier's first check: the properties of a plan that do not depend on the order of its
// steps.
#ifndef MEMFIT_PLANNER_VERIFY_INTERNAL_STRUCTURE_H_
#define MEMFIT_PLANNER_VERIFY_INTERNAL_STRUCTURE_H_

#include <string>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Where the bytes of each value come from.
struct Origins {
  // The value that each view is ultimately a view of. Any other value is its own root.
  IdVector<ValueId, ValueId> roots;
  IdVector<ValueId, NodeId> concats;  // For the result of an in-place Concat, that node.
};

// Checks ids, types, bounds, alignments, views, counts, and that each step has its nodes' operands.
absl::StatusOr<Origins> CheckStructure(const Plan& plan);

// Describes a step by its index and its first node, for messages.
std::string Describe(const Plan& plan, StepId step);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_VERIFY_INTERNAL_STRUCTURE_H_
