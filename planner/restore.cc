#include "memfit/planner/restore.h"

#include "memfit/base/status.h"
#include "memfit/planner/plan_file.h"

namespace memfit {

PlanOptions OptionsOf(const Plan& plan) {
  PlanOptions options{
      .memory = plan.memory, .bindings = plan.bindings, .inputs = std::vector<TensorType>()};
  for (const ValueId input : plan.graph.inputs)
    options.inputs->push_back(plan.graph.values[input].type);
  return options;
}

absl::StatusOr<std::optional<Plan>> Restore(const Plan& saved, const Target& target,
                                            const PlanOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(Plan plan, Schedule(saved.source, target, options));
  if (plan.storages.size() != saved.storages.size()) return std::nullopt;
  for (const StorageId id : plan.storages.ids())
    plan.storages[id].offset = saved.storages[id].offset;
  plan.arena_bytes = saved.arena_bytes;
  // The threads matter only through the workspaces.
  const auto fingerprint = [](const Plan& each) {
    proto::Document document = ToDocument(each);
    document.mutable_plan()->clear_threads();
    return document.plan().SerializeAsString();
  };
  if (fingerprint(plan) != fingerprint(saved)) return std::nullopt;
  return plan;
}

}  // namespace memfit
