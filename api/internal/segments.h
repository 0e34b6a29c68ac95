// Runs a mixed plan, one in which some shapes depend on data. The main graph runs first. Its
// deferred graph is then planned for the values that were computed, and run. Each of these is a
// segment.
#ifndef MEMFIT_API_INTERNAL_SEGMENTS_H_
#define MEMFIT_API_INTERNAL_SEGMENTS_H_

#include <span>

#include "absl/status/statusor.h"
#include "memfit/api/internal/plan_cache.h"

namespace memfit {

// Runs `current` and all the segments after it, as Executor::Run does, with the source graph's
// inputs and outputs. A deferred graph is planned with the same settings, runs on reference-counted
// blocks unless the mode is kNoReuse, and may have a deferred graph of its own. The tensors that
// one segment passes to the next are held until the run ends.
absl::StatusOr<RunReport> RunInSegments(PlanCache& plans, const PlanEntry& current, bool optimize,
                                        std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                        const RunOptions& options, int segment = 0);

// Packs the weights of the segments after `first` ahead of any run, so that forked workers share
// them. It plans those segments with every shape input set to 1, and again to 0, which takes both
// branches of an If. Weights that it cannot reach so are packed by the first run that needs them.
void PreloadLaterSegments(PlanCache& plans, const Plan& first, bool optimize);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_SEGMENTS_H_
