#include "memfit/planner/schedule/bind.h"

#include <set>

#include "absl/numeric/int128.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"

namespace memfit {
namespace {

absl::Status CheckStates(const Graph& source, const Graph& bound) {
  for (size_t i = 0; i < source.states.size(); ++i) {
    const Value& state = bound.values[bound.inputs[source.fed_count() + i]];
    const Value& next = bound.values[bound.outputs[source.result_count() + i].value];
    if (next.type == state.type) continue;
    return Invalid("state '", state.name, "' is ", ToString(state.type), ", but its next value '",
                   next.name, "' is ", ToString(next.type));
  }
  return absl::OkStatus();
}

// Limits the total size of the graph, so that no later sum of sizes can overflow.
absl::Status CheckTotalBytes(const Graph& graph) {
  absl::int128 total = 0;
  for (const Value& value : graph.values) total += value.type.bytes();
  for (const Node& node : graph.nodes) {
    for (const Workspace& workspace : node.workspaces)
      total += workspace.bytes + workspace.alignment;
  }
  if (total <= kMaxPlanBytes) return absl::OkStatus();
  return Invalid("together the graph's values are above the limit of ", FormatBytes(kMaxPlanBytes));
}

absl::StatusOr<BoundGraph> Build(const Graph& source, const Types& inputs, const Target& target,
                                 const Bindings& bindings, const Bindings& value_bounds,
                                 bool recognize) {
  // An op is kept, rather than expanded, only if it has a kernel wherever its nodes are pinned.
  std::set<const Op*> on_host;
  for (const Node& node : source.nodes) {
    if (node.device == NodeDevice::kCpu && target.host() != nullptr) on_host.insert(node.op);
  }
  const auto has_kernel = [&](const Op& op) {
    return target.HasKernel(op) && (!on_host.contains(&op) || target.host()->HasKernel(op));
  };
  const Target& host = target.host() != nullptr ? *target.host() : target;
  SpecializeOptions options{.evaluate = target.evaluator(),
                            .has_kernel = has_kernel,
                            .in_float32 = &host == &target,
                            .widens = std::bind_front(&Target::WidensFloat16, &host),
                            .recognize = recognize,
                            .bindings = bindings,
                            .value_bounds = value_bounds};
  MEMFIT_ASSIGN_OR_RETURN(BoundGraph bound, Specialize(source, inputs, std::move(options)));
  MEMFIT_RETURN_IF_ERROR(CheckTotalBytes(bound.graph));
  return bound;
}

}  // namespace

absl::StatusOr<BoundGraph> BindSource(const Target& target, const PlanOptions& options,
                                      Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(const Types inputs,
                          BindInputs(*plan.source, options.inputs, plan.bindings));
  MEMFIT_ASSIGN_OR_RETURN(BoundGraph bound, Build(*plan.source, inputs, target, plan.bindings,
                                                  plan.value_bounds, false));
  if (bound.deferred_graph) {
    plan.unplanned = bound.deferred_graph->names;
    plan.deferred_graph = std::make_shared<const DeferredGraph>(*std::move(bound.deferred_graph));
  } else {
    MEMFIT_RETURN_IF_ERROR(CheckStates(*plan.source, bound.graph));
  }
  return bound;
}

absl::StatusOr<Graph> Recognize(const Graph& bound, const Target& target,
                                const Bindings& bindings) {
  MEMFIT_ASSIGN_OR_RETURN(BoundGraph recognized,
                          Build(bound, InputTypesOf(bound), target, bindings, {}, true));
  return std::move(recognized.graph);
}

}  // namespace memfit
