#include "memfit/api/internal/segments.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "memfit/api/internal/trial_plan.h"
#include "memfit/base/status.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/planner.h"
#include "memfit/planner/search/deferred_bound.h"

namespace memfit {
namespace {

// Each segment binds the whole rest of the graph, so time and memory are quadratic in the number of
// segments.
constexpr int kMaxSegments = 256;

// A while loop has a further segment for each iteration, so preloading needs a limit.
constexpr int kMaxTrialSegments = 16;

std::string_view BytesOf(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), tensor.bytes().size()};
}

int64_t ArenaBytes(const Plan& plan) {
  return std::accumulate(plan.arena_bytes.begin(), plan.arena_bytes.end(), int64_t{0});
}

// Plans the deferred graph of `current` as if every element of its shape inputs were `guess`.
absl::StatusOr<Plan> PlanTrialSegment(const Target& target, const Plan& current, int64_t guess,
                                      bool optimize) {
  const DeferredGraph& deferred_graph = *current.deferred_graph;
  const Graph& main = current.graph;
  std::vector<ConstantPtr> constants;
  constants.reserve(deferred_graph.shape_input_slots.size());
  for (const int slot : deferred_graph.shape_input_slots) {
    const TensorType& type = main.values[main.outputs[slot - main.inputs.size()].value].type;
    constants.push_back(MakeInts(type, std::vector(type.elements(), guess)));
  }
  PlanOptions options = WithoutSearch(OptionsForDeferredGraph(current, optimize, false));
  options.inputs = TypesPassed(main, deferred_graph);
  return PlanSegment(std::make_shared<Graph>(deferred_graph.WithShapeInputs(constants)), target,
                     options);
}

void PreloadLaterSegments(PlanCache& plans, const Plan& current, bool optimize, int& trials_left) {
  for (const int64_t guess : {1, 0}) {
    if (!current.deferred_graph || --trials_left < 0) return;
    const absl::StatusOr<Plan> next = PlanTrialSegment(plans.target(), current, guess, optimize);
    if (next.ok() && plans.PreloadWeights(*next).ok())
      PreloadLaterSegments(plans, *next, optimize, trials_left);
  }
}

// Checks that no output overlaps another tensor. An executor checks only the tensors of its own
// segment, and a later segment must not overwrite those of an earlier one.
absl::Status CheckNoOverlap(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  for (const Tensor& output : outputs) {
    const std::span<const std::byte> bytes = output.bytes();
    const auto overlaps = [&](const Tensor& other) {
      return &other != &output && !other.bytes().empty() &&
             other.data() < std::to_address(bytes.end()) &&
             bytes.data() < std::to_address(other.bytes().end());
    };
    if (!bytes.empty() &&
        (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs, overlaps))) {
      return Invalid("output ", &output - outputs.data(), " overlaps another tensor of the run");
    }
  }
  return absl::OkStatus();
}

// One run through the segments. They all use the same arena, one after the other.
class SegmentedRun {
 public:
  // All arguments must outlive this.
  SegmentedRun(PlanCache& plans, const Plan& first, const SegmentOptions& segment_options,
               const RunOptions& options)
      : plans_(plans),
        optimize_(segment_options.optimize),
        options_(options),
        goal_(first.budget),
        limit_(first.budget) {
    if (const std::optional<Figures>& rest = first.deferred_figures) {
      goal_ = std::max(ArenaBytes(first), rest->arena_bytes) + OutputBytes(first.graph) +
              rest->beside_arena();
      if (segment_options.keeps_figure) limit_ = goal_;
    } else {
      report_.memory = MemoryUse::kMixed;
    }
    if (first.memory == MemoryMode::kDynamic) report_.memory = MemoryUse::kDynamic;
  }

  absl::Status Run(const PlanEntry& current, std::span<const Tensor> inputs,
                   std::span<Tensor> outputs, int segment) {
    const std::shared_ptr<const DeferredGraph>& deferred_graph = current.plan->deferred_graph;
    if (!deferred_graph) return RunOne(current, inputs, outputs);
    if (segment == kMaxSegments) {
      return Invalid("the shape of '", deferred_graph->names[0], "' depends on data more than ",
                     kMaxSegments,
                     " times in a row; if a loop carries a value that grows, give it a fixed size");
    }
    if (outputs.size() != deferred_graph->output_slots.size()) {
      return Invalid("the graph has ", deferred_graph->output_slots.size(), " outputs, but gets ",
                     outputs.size());
    }
    MEMFIT_RETURN_IF_ERROR(CheckNoOverlap(inputs, outputs));
    const size_t own = current.plan->graph.outputs.size();
    const size_t later = deferred_graph->graph.outputs.size();
    std::vector<Tensor> slots(inputs.begin(), inputs.end());
    slots.resize(inputs.size() + own + later);
    for (size_t i = 0; i < outputs.size(); ++i) slots[deferred_graph->output_slots[i]] = outputs[i];
    MEMFIT_RETURN_IF_ERROR(RunOne(current, inputs, std::span(slots).subspan(inputs.size(), own)));

    std::vector<Tensor> tensors;
    for (const int slot : deferred_graph->tensor_slots) tensors.push_back(slots[slot]);
    MEMFIT_ASSIGN_OR_RETURN(
        const PlanEntry next,
        ObtainNext(*current.plan,
                   {.tensors = tensors, .deferred_graph = deferred_graph, .segment = segment + 1},
                   slots));
    MEMFIT_RETURN_IF_ERROR(Run(next, tensors, std::span(slots).last(later), segment + 1));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = slots[deferred_graph->output_slots[i]];
    return absl::OkStatus();
  }

  const RunReport& report() const { return report_; }

 private:
  absl::Status RunOne(const PlanEntry& entry, std::span<const Tensor> inputs,
                      std::span<Tensor> outputs) {
    const auto total_bytes = [&] {
      return std::accumulate(
          outputs.begin(), outputs.end(), int64_t{0},
          [](int64_t sum, const Tensor& each) { return sum + each.bytes().size(); });
    };
    const int64_t callers_bytes = total_bytes();
    MEMFIT_ASSIGN_OR_RETURN(const RunReport own, entry.executor->Run(inputs, outputs, options_));
    const int64_t arena = own.memory == MemoryUse::kStatic ? ArenaBytes(*entry.plan) : 0;
    arena_ = own.fell_back() ? 0 : std::max(arena_, arena);
    report_.working_bytes =
        std::max(report_.working_bytes, arena_ + allocated_ + own.working_bytes - arena);
    allocated_ += total_bytes() - callers_bytes;
    planned_ += OutputBytes(entry.plan->graph);
    report_.replayed |= own.replayed;
    if (own.fell_back() && !report_.fell_back()) {
      report_.fallback = own.fallback;
      report_.memory = own.memory;
    }
    return absl::OkStatus();
  }

  // Returns the prepared plan of the segment after `current`, for the tensors in `slots`.
  absl::StatusOr<PlanEntry> ObtainNext(const Plan& current, PlanKey key,
                                       std::span<const Tensor> slots) const {
    const std::vector<int>& read = key.deferred_graph->shape_input_slots;
    std::string shape_inputs;
    for (const int slot : read) shape_inputs += BytesOf(slots[slot]);
    key.shape_inputs = shape_inputs;
    return plans_.Obtain(key, true, [&](std::vector<TensorType> inputs) {
      std::vector<ConstantPtr> constants;
      constants.reserve(read.size());
      for (const int slot : read)
        constants.push_back(CopyToConstant(slots[slot].type(), BytesOf(slots[slot])));
      PlanOptions options = OptionsForDeferredGraph(current, optimize_, goal_.has_value());
      options.inputs = std::move(inputs);
      return PlanWithinGoal(std::make_shared<Graph>(key.deferred_graph->WithShapeInputs(constants)),
                            std::move(options));
    });
  }

  // The working bytes of the run so far, if `plan` were its next segment.
  int64_t BytesWith(const Plan& plan) const {
    const Figures figures = FiguresOf(plan);
    return planned_ + figures.working_bytes + std::max<int64_t>(arena_ - figures.arena_bytes, 0);
  }

  absl::StatusOr<Plan> PlanWithinGoal(const GraphPtr& graph, PlanOptions options) const {
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, PlanSegment(graph, plans_.target(), options));
    if (!goal_ || BytesWith(plan) <= *goal_) return plan;
    options.budget = *goal_ - planned_;
    MEMFIT_ASSIGN_OR_RETURN(Plan smaller, PlanSegment(graph, plans_.target(), options));
    const int64_t least = BytesWith(smaller);
    if (least <= *goal_) return smaller;
    if (!limit_ || BytesWith(plan) <= *limit_) return plan;
    if (least <= *limit_) return smaller;
    const std::string bounds = absl::StrJoin(options.value_bounds, ", ", absl::PairFormatter("="));
    return absl::OutOfRangeError(absl::StrCat(
        "the shapes that depend on this run's data do not fit in the ", *limit_,
        " bytes that the budget or the bounds ", bounds, bounds.empty() ? "" : " ",
        "allow; the least that would do is ", least,
        smaller.deferred_graph ? ", or more for the shapes that are still unknown" : ""));
  }

  PlanCache& plans_;
  const bool optimize_;
  const RunOptions& options_;
  // The working bytes that each segment is planned to keep to, and those that it must keep to.
  std::optional<int64_t> goal_, limit_;
  int64_t arena_ = 0;  // The most of the arena that a segment has used.
  // The outputs of the segments so far, and the part of them that the caller did not supply.
  int64_t planned_ = 0, allocated_ = 0;
  RunReport report_;
};

}  // namespace

void PreloadLaterSegments(PlanCache& plans, const Plan& first, bool optimize) {
  int trials_left = kMaxTrialSegments;
  PreloadLaterSegments(plans, first, optimize, trials_left);
}

absl::StatusOr<RunReport> RunInSegments(PlanCache& plans, const PlanEntry& first,
                                        const SegmentOptions& segment_options,
                                        std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                        const RunOptions& options) {
  if (!first.plan->deferred_graph) return first.executor->Run(inputs, outputs, options);
  SegmentedRun run(plans, *first.plan, segment_options, options);
  MEMFIT_RETURN_IF_ERROR(run.Run(first, inputs, outputs, 0));
  return run.report();
}

}  // namespace memfit
