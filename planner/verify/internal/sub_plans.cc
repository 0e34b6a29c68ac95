#include "memfit/planner/verify/internal/sub_plans.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/bodies.h"
#include "memfit/graph/specialize/bindings.h"

namespace memfit {
namespace {

bool HasWorkspace(const Plan& plan, const Step& step, size_t index, const Workspace& needed) {
  if (index >= step.workspaces.size()) return false;
  const Storage& storage = plan.storages[step.workspaces[index]];
  return storage.bytes >= needed.bytes && storage.alignment >= needed.alignment &&
         plan.graph.spaces[storage.space].kind() != SpaceKind::kDevice;
}

absl::Status CheckSubPlan(const Plan& plan, const Step& step, const GraphPtr& body,
                          const Plan& sub_plan) {
  if (sub_plan.source != body || !CanBeSubPlan(sub_plan))
    return Invalid("a sub-plan is not a static plan of its body");
  Signature planned{InputTypesOf(sub_plan.graph)};
  for (const Output& output : sub_plan.graph.outputs)
    planned.outputs.push_back(sub_plan.graph.values[output.value].type);
  MEMFIT_ASSIGN_OR_RETURN(const Signature declared, SignatureOf(*body));
  if (planned != declared) return Invalid("a sub-plan has other inputs or outputs than its body");
  const Workspace arena{sub_plan.arena_bytes[SpaceId(0)], ArenaAlignment(sub_plan, SpaceId(0))};
  if (HasWorkspace(plan, step, 0, arena)) return absl::OkStatus();
  return Invalid("workspace 0 cannot hold a sub-plan's arena of ", arena.bytes, " bytes");
}

absl::Status CheckOperands(const Plan& plan, const Values& operands) {
  for (const ValueId id : operands) {
    const Value& value = plan.graph.values[id];
    const auto& [storage, layout] = plan.placements[id];
    const bool row_major =
        value.type.elements() == 0 || IsRowMajor(value.type.shape, layout.strides);
    if (!row_major || !plan.storages[storage].format.empty() ||
        plan.graph.space_kind(id) == SpaceKind::kDevice) {
      return Invalid("'", value.name, "' is not row-major in host memory");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSubPlans(const Plan& plan, const Step& step) {
  const Node& node = plan.graph.nodes[step.nodes[0]];
  if (!node.op->has_bodies)
    return step.bodies.empty() ? absl::OkStatus() : Invalid("it has a sub-plan, but no body");
  const std::vector<GraphPtr> bodies = BodiesOf(node.attributes);
  if (step.nodes.size() != 1) return Invalid("its nodes cannot be fused");
  if (step.bodies.size() != bodies.size()) return Invalid("each body needs one sub-plan");
  for (size_t i = 0; i < bodies.size(); ++i)
    MEMFIT_RETURN_IF_ERROR(CheckSubPlan(plan, step, bodies[i], *step.bodies[i]));
  MEMFIT_RETURN_IF_ERROR(CheckOperands(plan, step.inputs));
  MEMFIT_RETURN_IF_ERROR(CheckOperands(plan, step.outputs));
  const int64_t carried = node.op == &RepeatOp() ? node.attributes.Int("carried") : 0;
  for (int64_t i = 1; i <= carried; ++i) {
    const Value& value = plan.graph.values[step.outputs[i]];
    if (!HasWorkspace(plan, step, i, {value.type.bytes(), ByteWidth(value.type.dtype)}))
      return Invalid("workspace ", i, " cannot hold '", value.name, "'");
  }
  return absl::OkStatus();
}

}  // namespace memfit
