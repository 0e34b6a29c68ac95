// Takes a saved plan into use on this machine.
#ifndef MEMFIT_PLANNER_RESTORE_H_
#define MEMFIT_PLANNER_RESTORE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/planner.h"
#include "memfit/planner/target.h"

namespace memfit {

// The options that a plan was made with.
PlanOptions OptionsOf(const Plan& plan);

// Schedules the source of a verified plan again. If that gives the saved steps and storages,
// returns them with the target's recipes and the saved offsets. Otherwise returns nothing: this
// machine's kernels need other layouts or workspaces, or the plan is not one of its source.
absl::StatusOr<std::optional<Plan>> Restore(const Plan& saved, const Target& target,
                                            const PlanOptions& options);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_RESTORE_H_
