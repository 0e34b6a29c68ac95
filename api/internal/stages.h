// Runs a mixed plan: its head, and then its remainder, planned for what the head has computed.
#ifndef MEMFIT_API_INTERNAL_STAGES_H_
#define MEMFIT_API_INTERNAL_STAGES_H_

#include <span>

#include "absl/status/statusor.h"
#include "memfit/api/internal/plan_cache.h"

namespace memfit {

// As Executor::Run, with the source graph's inputs and outputs. A remainder is planned with the
// head's settings, runs on reference-counted blocks unless the mode is kNoReuse, and may have a
// remainder of its own. What a stage hands on is held until the run ends.
absl::StatusOr<RunReport> RunInStages(PlanCache& plans, const PlanCache::Entry& head, bool optimize,
                                      std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                      const RunOptions& options, int stage = 0);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_STAGES_H_
