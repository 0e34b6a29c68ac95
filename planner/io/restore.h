// Checks a saved plan against this machine's kernels, and reuses its offsets if they match.
#ifndef MEMFIT_PLANNER_IO_RESTORE_H_
#define MEMFIT_PLANNER_IO_RESTORE_H_

#include "memfit/planner/plan.h"

namespace memfit {

// `saved` is a verified plan, and `fresh` is a new plan of the same source. If they have the same
// steps and storages, copies the saved offsets into `fresh` and returns true. Returns false if this
// machine's kernels need other layouts or workspaces, if the options lead to other steps, if
// `saved` exceeds the budget, or if its steps are not those of its source.
bool Restore(const Plan& saved, Plan& fresh);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_IO_RESTORE_H_
