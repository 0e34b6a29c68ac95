// Runs a plan in which some shapes depend on data. The main graph runs first. Its deferred graph is
// then planned for the values that were computed, and run. Each of these is a segment.
#ifndef MEMFIT_API_INTERNAL_SEGMENTS_H_
#define MEMFIT_API_INTERNAL_SEGMENTS_H_

#include <span>

#include "absl/status/statusor.h"
#include "memfit/api/internal/plan_cache.h"

namespace memfit {

struct SegmentOptions {
  bool optimize = true;  // As in PlanOptions.
  // Whether to refuse a run that would exceed the figures of a plan whose deferred graph has a
  // bound. A run that would exceed the budget is always refused.
  bool keeps_figure = false;
};

// Runs `first` and all the segments after it, as Executor::Run does, with the source graph's inputs
// and outputs. A deferred graph is planned with the same settings, and may have a deferred graph of
// its own. With a bound or a budget it runs in the arena, and otherwise on reference-counted
// blocks. The tensors that one segment passes to the next are held until the run ends.
absl::StatusOr<RunReport> RunInSegments(PlanCache& plans, const PlanEntry& first,
                                        const SegmentOptions& segment_options,
                                        std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                        const RunOptions& options);

// Packs the weights of the segments after `first` ahead of any run, so that forked workers share
// them. It plans those segments with every shape input set to 1, and again to 0, which takes both
// branches of an If. Weights that it cannot reach so are packed by the first run that needs them.
void PreloadLaterSegments(PlanCache& plans, const Plan& first, bool optimize);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_SEGMENTS_H_
