// Builds the report (report.h) for a packed table of buffers, as `memfit pack --report` shows it.
#ifndef MEMFIT_REPORT_TABLE_REPORT_H_
#define MEMFIT_REPORT_TABLE_REPORT_H_

#include <cstdint>
#include <optional>

#include "memfit/planner/packing/pack.h"
#include "memfit/planner/packing/table.h"
#include "memfit/report/report.h"

namespace memfit {

// `packing` must be a result of Pack for the table's buffers, and need not fit. The remedies come
// from packing them again with a low effort. The caller fills in the title and the failure.
Report ReportOn(const BufferTable& table, const Packing& packing, std::optional<int64_t> capacity);

}  // namespace memfit

#endif  // MEMFIT_REPORT_TABLE_REPORT_H_
