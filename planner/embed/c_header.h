// Writes a finished plan as a header of C macros, for a machine that does not run memfit's
// executor.
#ifndef MEMFIT_PLANNER_EMBED_C_HEADER_H_
#define MEMFIT_PLANNER_EMBED_C_HEADER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Every macro starts with `prefix`. In it and in the graph's names, letters are put in upper case
// and all but letters and digits become `_`; names that are then equal get a number. The header
// says what it defines. A plan that is not wholly static is refused.
absl::StatusOr<std::string> CHeaderOf(const Plan& plan, std::string_view prefix);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_EMBED_C_HEADER_H_
