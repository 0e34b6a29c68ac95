// The planner's entry point: turns a graph into a verified Plan.
//
//   absl::StatusOr<Plan> plan = MakePlan(graph, target, {.bindings = {{"batch", 8}}});
//
// The phases are:
// 1. Bind the shapes, partition between the host and a GPU, fold constants and fuse. The result is
//    a Schedule.
// 2. Select kernels and layouts, and let values share storages. The result is a BufferAssignment.
// 3. Reorder and tile the schedule to lower the peak, repeating phase 2 for each candidate.
// 4. Add waits between streams, assign offsets, and verify.
#ifndef MEMFIT_PLANNER_PLANNER_H_
#define MEMFIT_PLANNER_PLANNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/plan_options.h"
#include "memfit/planner/target.h"

namespace memfit {

// The same arguments give the same plan: nothing is timed. Weights are not read.
absl::StatusOr<Plan> MakePlan(const GraphPtr& source, const Target& target,
                              const PlanOptions& options = {});

// Like MakePlan, for a `source` that has already passed Validate.
absl::StatusOr<Plan> PlanValidGraph(const GraphPtr& source, const Target& target,
                                    const PlanOptions& options);

// Like PlanValidGraph, for a deferred graph during a run. It does not bound the rest of the run.
// If no plan fits the budget, it returns the smallest.
absl::StatusOr<Plan> PlanSegment(const GraphPtr& source, const Target& target,
                                 const PlanOptions& options);

// How much of a saved plan RestorePlan could use.
enum class Reuse : uint8_t {
  kAll,      // Nothing was planned.
  kOffsets,  // The graph was planned anew and got the same steps, so the saved offsets were kept.
  kNothing,  // The graph was planned anew.
};

struct RestoredPlan {
  Plan plan;
  Reuse reuse = Reuse::kNothing;
};

// Returns a plan for `source` that can be run, reusing `saved` where possible. `source` must be
// valid, and `saved` must have passed Verify.
//
// Only phase 1 runs at first, since binding is what shows whether `saved` is a plan of `source`.
// `saved` is used as it is if its digest says that this version of the planner made it from that
// same schedule, with the same options and threads, and if the target still chooses the saved
// kernel for every step. Otherwise the remaining phases run.
absl::StatusOr<RestoredPlan> RestorePlan(Plan saved, const GraphPtr& source, const Target& target,
                                         const PlanOptions& options);

// Returns the least budget that MakePlan can meet. `options.budget` is ignored.
absl::StatusOr<int64_t> LeastBudget(const GraphPtr& source, const Target& target,
                                    PlanOptions options = {});

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PLANNER_H_
