// Plans in memfit's schema.
#ifndef MEMFIT_PLANNER_PLAN_FILE_H_
#define MEMFIT_PLANNER_PLAN_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/proto/document.pb.h"

namespace memfit {

// The plan with its source graph, so that the file stands alone.
proto::Document ToDocument(const Plan& plan);

// Returns a verified plan, which has no kernel recipes. `path` is where the document came from.
// `side_files` gains those that are read.
absl::StatusOr<Plan> PlanFromDocument(const proto::Document& document, const std::string& path,
                                      std::vector<std::string>* side_files = nullptr);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PLAN_FILE_H_
