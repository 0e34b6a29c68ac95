// Finds the values that each storage of a plan holds, and the steps in which each is live, for the
// labels and tooltips of the report's memory map.
#ifndef MEMFIT_REPORT_INTERNAL_STORED_VALUES_H_
#define MEMFIT_REPORT_INTERNAL_STORED_VALUES_H_

#include <string_view>
#include <vector>

#include "memfit/planner/plan.h"
#include "memfit/report/report.h"

namespace memfit {

// Lists the values of each storage in the order in which they are written. The inputs of an
// in-place Concat are listed as its output, and reading a view counts as reading the value that it
// views.
IdVector<StorageId, std::vector<Report::StoredValue>> StoredValuesOf(const Plan& plan);

// Returns the name of the value that a tile was cut from: "x" for "x[0:1][8:16]/part". Any other
// name is returned as it is.
std::string_view BaseNameOf(std::string_view name);

}  // namespace memfit

#endif  // MEMFIT_REPORT_INTERNAL_STORED_VALUES_H_
