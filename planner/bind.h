// From a source graph to the bound one that is planned.
#ifndef MEMFIT_PLANNER_BIND_H_
#define MEMFIT_PLANNER_BIND_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "memfit/graph/builder.h"
#include "memfit/planner/planner.h"

namespace memfit {

// Binds the source of `plan` as it is written, and moves its bindings and remainder to the plan.
absl::StatusOr<Bound> BindSource(const Target& target, const PlanOptions& options, Plan& plan);

// Replaces the patterns that ops recognise. It comes second, when the readers that only took a
// shape are gone.
absl::StatusOr<Graph> Recognize(const Graph& bound, const Target& target, const Bindings& bindings);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BIND_H_
