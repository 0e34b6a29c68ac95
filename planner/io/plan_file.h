// Converts plans to and from memfit's protobuf schema, for saving and loading.
#ifndef MEMFIT_PLANNER_IO_PLAN_FILE_H_
#define MEMFIT_PLANNER_IO_PLAN_FILE_H_

#include "absl/status/statusor.h"
#include "memfit/graph/io/side_files.h"
#include "memfit/planner/plan.h"
#include "memfit/proto/document.pb.h"

namespace memfit {

// Converts the plan without its source graph, whose constants it refers to by name.
absl::StatusOr<proto::Plan> ToProto(const Plan& plan);

// Converts the plan together with its source graph, so that the file is self-contained.
absl::StatusOr<proto::Document> ToDocument(const Plan& plan);

// Returns a verified plan, which has no kernel recipes. Errors start with the document's path.
absl::StatusOr<Plan> PlanFromDocument(const proto::Document& document, SideFiles& side_files);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_IO_PLAN_FILE_H_
