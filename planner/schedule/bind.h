// The planner's first stage: specialises the source graph for concrete shapes and for a target.
#ifndef MEMFIT_PLANNER_SCHEDULE_BIND_H_
#define MEMFIT_PLANNER_SCHEDULE_BIND_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "memfit/graph/specialize/specializer.h"
#include "memfit/planner/plan_options.h"
#include "memfit/planner/target.h"

namespace memfit {

// Binds `plan.source` as it is written, without rewriting patterns. Adds the symbols that the input
// types bind to `plan.bindings`. If some shapes depend on data, sets `plan.deferred_graph` and
// `plan.unplanned`.
absl::StatusOr<BoundGraph> BindSource(const Target& target, const PlanOptions& options, Plan& plan);

// Replaces known patterns of nodes, such as a norm or attention that is written out, by single ops.
// This is a second pass over the graph, because a pattern matches only if nothing else reads its
// inner values, and BindSource must first remove the nodes that read a value only for its shape.
absl::StatusOr<Graph> Recognize(const Graph& bound, const Target& target, const Bindings& bindings);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_BIND_H_
