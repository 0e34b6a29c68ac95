#include "memfit/planner/planner.h"

#include "absl/numeric/int128.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/graph/bindings.h"
#include "memfit/graph/builder.h"
#include "memfit/graph/validate.h"
#include "memfit/planner/fold.h"
#include "memfit/planner/fuse.h"
#include "memfit/planner/in_place.h"
#include "memfit/planner/lifetimes.h"
#include "memfit/planner/offsets.h"
#include "memfit/planner/place.h"
#include "memfit/planner/streams.h"
#include "memfit/planner/verify/verify.h"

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

// Patterns are recognised in a second round, when the readers that only took a shape are gone.
absl::Status Bind(const Target& target, const PlanOptions& options, Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(const Types inputs,
                          BindInputs(*plan.source, options.inputs, plan.bindings));
  Builder::Options settings{.evaluate = target.evaluator(),
                            .has_kernel = std::bind_front(&Target::HasKernel, &target),
                            .widens = std::bind_front(&Target::WidensFloat16, &target),
                            .bindings = plan.bindings};
  MEMFIT_ASSIGN_OR_RETURN(Bound bound, Builder(settings).Bind(*plan.source, inputs));
  if (bound.remainder) {
    plan.unplanned = bound.remainder->names;
    plan.remainder = std::make_shared<const Remainder>(*std::move(bound.remainder));
  } else {
    MEMFIT_RETURN_IF_ERROR(CheckStates(*plan.source, bound.graph));
  }
  if (options.optimize) {
    settings.recognize = true;
    MEMFIT_ASSIGN_OR_RETURN(bound, Builder(settings).Bind(bound.graph, inputs));
  }
  plan.graph = std::move(bound.graph);
  return absl::OkStatus();
}

// After this no sum of sizes can overflow.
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

void CountReferences(Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = Lifetimes(plan);
  for (const StorageId id : plan.storages.ids()) {
    Storage& storage = plan.storages[id];
    storage.references = lifetimes[id].touches;
    if (plan.memory == MemoryMode::kDynamic && storage.kind == StorageKind::kArena) {
      storage.kind = StorageKind::kDynamic;
    }
  }
}

}  // namespace

absl::StatusOr<Plan> Schedule(const GraphPtr& source, const Target& target,
                              const PlanOptions& options) {
  MEMFIT_RETURN_IF_ERROR(Validate(*source));
  Plan plan{.source = source,
            .bindings = options.bindings,
            .memory = options.memory,
            .threads = target.threads()};
  MEMFIT_RETURN_IF_ERROR(Bind(target, options, plan));
  MEMFIT_RETURN_IF_ERROR(CheckTotalBytes(plan.graph));
  const Folding folding(plan.graph, target);
  const std::vector<Group> groups =
      options.optimize ? Fuse(plan.graph, folding, target) : SingleNodes(plan.graph, folding);
  MEMFIT_ASSIGN_OR_RETURN(const Overwritable overwritable,
                          Place(groups, folding, target, options.optimize, plan));
  if (options.optimize && options.memory != MemoryMode::kNoReuse) ShareInPlace(overwritable, plan);
  CountReferences(plan);
  AddWaits(plan);
  return plan;
}

absl::StatusOr<Plan> MakePlan(const GraphPtr& source, const Target& target,
                              const PlanOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(Plan plan, Schedule(source, target, options));
  MEMFIT_RETURN_IF_ERROR(AssignOffsets(plan));
  if (const absl::Status verdict = Verify(plan); !verdict.ok()) {
    return absl::InternalError(
        absl::StrCat("memfit made a wrong plan, which is a bug: ", verdict.message()));
  }
  return plan;
}

}  // namespace memfit
