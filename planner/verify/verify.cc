#include "memfit/planner/verify/verify.h"

#include "memfit/base/status.h"
#include "memfit/planner/verify/internal/races.h"
#include "memfit/planner/verify/internal/replay.h"
#include "memfit/planner/verify/internal/structure.h"
#include "memfit/planner/verify/internal/sub_plans.h"

namespace memfit {
namespace {

absl::Status VerifySubPlans(const Plan& plan, const Step& step) {
  for (size_t i = 0; i < step.bodies.size(); ++i)
    MEMFIT_RETURN_IF_ERROR(At(Verify(*step.bodies[i]), "sub-plan ", i));
  return CheckSubPlans(plan, step);
}

}  // namespace

absl::Status Verify(const Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(const Origins origins, CheckStructure(plan));
  for (const StepId id : plan.steps.ids()) {
    if (const absl::Status status = VerifySubPlans(plan, plan.steps[id]); !status.ok())
      return At(status, Describe(plan, id));
  }
  MEMFIT_RETURN_IF_ERROR(Replay(plan, origins));
  return CheckRaces(plan);
}

}  // namespace memfit
