#include "memfit/planner/verify/verify.h"

#include "memfit/base/status.h"
#include "memfit/planner/verify/internal/races.h"
#include "memfit/planner/verify/internal/replay.h"
#include "memfit/planner/verify/internal/structure.h"

namespace memfit {

absl::Status Verify(const Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(const Origins origins, CheckStructure(plan));
  MEMFIT_RETURN_IF_ERROR(Replay(plan, origins));
  return CheckRaces(plan);
}

}  // namespace memfit
