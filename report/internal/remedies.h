// Finds the report's "remedies" for a plan: the working bytes that it would need with other
// options.
#ifndef MEMFIT_REPORT_INTERNAL_REMEDIES_H_
#define MEMFIT_REPORT_INTERNAL_REMEDIES_H_

#include <vector>

#include "memfit/api/model.h"
#include "memfit/report/report.h"

namespace memfit {

// Plans again with one change at a time: the memory goal, the least budget, one thread, half of
// each symbol's extent, and reuse and passes where they were off. `options` are those that `plan`
// was made with. A change that gives no plan is left out.
std::vector<Report::Figure> RemediesFor(const Plan& plan, ModelOptions options);

}  // namespace memfit

#endif  // MEMFIT_REPORT_INTERNAL_REMEDIES_H_
