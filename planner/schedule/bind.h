// The planner's first stage: specialises the source graph for concrete shapes and for a target.
#ifndef MEMFIT_PLANNER_SCHEDULE_BIND_H_
#define MEMFIT_PLANNER_SCHEDULE_BIND_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "memfit/graph/specialize/builder.h"
#include "memfit/planner/plan_options.h"
#include "memfit/planner/target.h"

namespace memfit {

// Binds the source of `plan` as it is written, and moves its bindings and remainder to the plan.
absl::StatusOr<Bound> BindSource(const Target& target, const PlanOptions& options, Plan& plan);

// Rewrites the patterns that ops recognise, such as a norm or attention that is written out. It
// runs after BindSource, which removes the nodes that read a value only for its shape.
absl::StatusOr<Graph> Recognize(const Graph& bound, const Target& target, const Bindings& bindings);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_BIND_H_
