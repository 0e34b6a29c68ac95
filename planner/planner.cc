#include "memfit/planner/planner.h"

#include <set>

#include "absl/numeric/int128.h"
#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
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

absl::Status CheckSymbolsExist(const Graph& source, const Bindings& bindings) {
  std::set<std::string_view> symbols;
  for (const Value& value : source.values) {
    if (!value.declared) continue;
    for (const Dimension& dimension : value.declared->shape) {
      if (!dimension.symbol.empty()) symbols.insert(dimension.symbol);
    }
  }
  for (const auto& [symbol, extent] : bindings) {
    if (symbols.contains(symbol)) continue;
    return Invalid("the graph has no dimension '", symbol, "'; it has ",
                   symbols.empty() ? "only fixed ones" : absl::StrJoin(symbols, ", "));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorType> InputType(const Value& input, const TensorType* fed,
                                     Bindings& bindings) {
  if (fed == nullptr) {
    if (!input.declared) return Invalid("it has no declared shape, so a tensor must be fed");
    return Resolve(*input.declared, bindings);
  }
  MEMFIT_RETURN_IF_ERROR(CheckLimits(*fed));
  if (input.declared) MEMFIT_RETURN_IF_ERROR(Match(*input.declared, *fed, bindings));
  return *fed;
}

// Patterns are recognised in a second round, when the readers that only took a shape are gone.
absl::StatusOr<Graph> Bind(const Graph& source, const Target& target, const PlanOptions& options,
                           Bindings& bindings) {
  MEMFIT_ASSIGN_OR_RETURN(const Types inputs, BindInputs(source, options.inputs, bindings));
  Builder::Options settings{.evaluate = target.evaluator(),
                            .has_kernel = std::bind_front(&Target::HasKernel, &target),
                            .bindings = bindings};
  absl::StatusOr<Graph> bound = Builder(settings).Bind(source, inputs);
  if (!bound.ok() || !options.optimize) return bound;
  settings.recognize = true;
  return Builder(settings).Bind(*bound, inputs);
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

absl::StatusOr<Types> BindInputs(const Graph& source, const std::optional<Types>& fed,
                                 Bindings& bindings) {
  if (fed && fed->size() != source.inputs.size()) {
    return Invalid("the graph takes ", source.inputs.size(), " inputs, but gets ", fed->size());
  }
  MEMFIT_RETURN_IF_ERROR(CheckSymbolsExist(source, bindings));
  Types types;
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    const Value& input = source.values[source.inputs[i]];
    MEMFIT_ASSIGN_OR_RETURN(
        types.emplace_back(),
        At(InputType(input, fed ? &(*fed)[i] : nullptr, bindings), "input '", input.name, "'"));
  }
  return types;
}

absl::StatusOr<Plan> Schedule(const GraphPtr& source, const Target& target,
                              const PlanOptions& options) {
  MEMFIT_RETURN_IF_ERROR(Validate(*source));
  Plan plan{.source = source,
            .bindings = options.bindings,
            .memory = options.memory,
            .threads = target.threads()};
  MEMFIT_ASSIGN_OR_RETURN(plan.graph, Bind(*source, target, options, plan.bindings));
  MEMFIT_RETURN_IF_ERROR(CheckTotalBytes(plan.graph));
  MEMFIT_RETURN_IF_ERROR(CheckStates(*source, plan.graph));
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
