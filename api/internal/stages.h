// Runs a mixed plan, one in which some shapes depend on data. The main graph runs first. Its
// deferred graph is then planned for the values that were computed, and run. Each of these is a
// stage.
#ifndef MEMFIT_API_INTERNAL_STAGES_H_
#define MEMFIT_API_INTERNAL_STAGES_H_

#include <span>

#include "absl/status/statusor.h"
#include "memfit/api/internal/plan_cache.h"

namespace memfit {

// Runs `current` and all the stages after it, as Executor::Run does, with the source graph's inputs
// and outputs. A deferred graph is planned with the same settings, runs on reference-counted blocks
// unless the mode is kNoReuse, and may have a deferred graph of its own. The tensors that one stage
// passes to the next are held until the run ends.
absl::StatusOr<RunReport> RunInStages(PlanCache& plans, const PlanCache::Entry& current,
                                      bool optimize, std::span<const Tensor> inputs,
                                      std::span<Tensor> outputs, const RunOptions& options,
                                      int stage = 0);

// Packs the weights of the stages after `first` ahead of any run, so that forked workers share
// them. It plans those stages with every shape input set to 1, and again to 0, which takes both
// branches of an If. Weights that it cannot reach so are packed by the first run that needs them.
void PreloadLaterStages(PlanCache& plans, const Plan& first, bool optimize);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_STAGES_H_
