#include "memfit/planner/verify/verify.h"

#include "memfit/base/status.h"
#include "memfit/planner/verify/replay.h"
#include "memfit/planner/verify/structure.h"

namespace memfit {

absl::Status Verify(const Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(const Roots roots, CheckStructure(plan));
  return Replay(plan, roots);
}

}  // namespace memfit
