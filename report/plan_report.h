// Builds the report (report.h) for a plan, as `memfit plan --report` shows it.
#ifndef MEMFIT_REPORT_PLAN_REPORT_H_
#define MEMFIT_REPORT_PLAN_REPORT_H_

#include "memfit/planner/plan.h"
#include "memfit/report/report.h"

namespace memfit {

// The report has an area for each memory space, and one for the outputs. Its only remedy is a
// perfect packing, which the plan itself shows; remedies.h gives those that need planning again.
Report ReportOn(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_REPORT_PLAN_REPORT_H_
