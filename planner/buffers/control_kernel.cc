#include "memfit/planner/buffers/control_kernel.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "memfit/base/status.h"
#include "memfit/graph/bodies.h"
#include "memfit/graph/validate.h"

namespace memfit {

absl::StatusOr<KernelChoice> ChooseControlKernel(Call& call, const PlanBody& plan_body) {
  if (call.stages.size() > 1) return absl::UnimplementedError("nothing can be fused behind it");
  MEMFIT_ASSIGN_OR_RETURN(KernelChoice choice, Target().Choose(call));
  choice.name = absl::StrCat("control/", absl::AsciiStrToLower(choice.name));
  Workspace arena;
  for (const GraphPtr& body : BodiesOf(call.attributes())) {
    MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, plan_body(body));
    if (!CanBeSubPlan(*plan))
      return Invalid("its body needs fixed shapes, no states, and one space on the host");
    arena.bytes = std::max(arena.bytes, plan->arena_bytes[SpaceId(0)]);
    arena.alignment = std::max(arena.alignment, ArenaAlignment(*plan, SpaceId(0)));
    choice.bodies.push_back(plan);
  }
  MEMFIT_RETURN_IF_ERROR(CheckWorkspace(arena));
  choice.workspaces = {arena};
  if (&call.op() != &RepeatOp()) return choice;
  for (const Operand& carried :
       std::span(call.outputs).subspan(1, call.attributes().Int("carried")))
    choice.workspaces.push_back({carried.type.bytes(), ByteWidth(carried.type.dtype)});
  return choice;
}

}  // namespace memfit
