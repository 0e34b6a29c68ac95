#include "memfit/api/internal/segments.h"

#include <algorithm>
#include <numeric>

#include "memfit/api/internal/trial_plan.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/planner/planner.h"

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

// Plans the deferred graph of `current`, for these values of its shape inputs and these types of
// its other inputs. `options` gives the settings.
absl::StatusOr<Plan> PlanNextSegment(const Target& target, const Plan& current, PlanOptions options,
                                     bool optimize, std::span<const ConstantPtr> shape_inputs,
                                     std::vector<TensorType> inputs) {
  options.optimize = optimize;
  options.inputs = std::move(inputs);
  // The arena's size is promised before the run, so a deferred graph stays out of the arena. Only
  // the mode for debugging, in which nothing shares bytes, needs an arena for every segment.
  if (options.memory != MemoryMode::kNoReuse) options.memory = MemoryMode::kDynamic;
  // Only Opaque nodes need bindings. The others are left out, since MakePlan refuses a symbol that
  // the graph lacks.
  const Graph& graph = current.deferred_graph->graph;
  for (const Node& node : graph.nodes) {
    if (node.op != &OpaqueOp()) continue;
    for (const ValueId output : node.outputs) {
      for (const Dimension& dimension : graph.values[output].declared->shape) {
        const auto bound = current.bindings.find(dimension.symbol);
        if (bound != current.bindings.end()) options.bindings.insert(*bound);
      }
    }
  }
  return MakePlan(std::make_shared<Graph>(current.deferred_graph->WithShapeInputs(shape_inputs)),
                  target, options);
}

// Returns the prepared plan of the segment after `current`, for the tensors in `slots`.
absl::StatusOr<PlanEntry> ObtainNextSegment(PlanCache& plans, const Plan& current, PlanKey key,
                                            std::span<const Tensor> slots, bool optimize) {
  std::string shape_inputs;
  for (const int slot : key.deferred_graph->shape_input_slots) shape_inputs += BytesOf(slots[slot]);
  key.shape_inputs = shape_inputs;
  return plans.Obtain(key, true, [&](std::vector<TensorType> inputs) -> absl::StatusOr<Plan> {
    std::vector<ConstantPtr> constants;
    for (const int slot : key.deferred_graph->shape_input_slots) {
      constants.push_back(CopyToConstant(slots[slot].type(), BytesOf(slots[slot])));
    }
    return PlanNextSegment(plans.target(), current, PlanOptions::From(current), optimize, constants,
                           std::move(inputs));
  });
}

// Plans the deferred graph of `current` as if every element of its shape inputs were `guess`.
absl::StatusOr<Plan> PlanTrialSegment(const Target& target, const Plan& current, int64_t guess,
                                      bool optimize) {
  const DeferredGraph& deferred_graph = *current.deferred_graph;
  std::vector<TensorType> slots = InputTypesOf(current.graph);
  for (const Output& output : current.graph.outputs)
    slots.push_back(current.graph.values[output.value].type);
  std::vector<ConstantPtr> constants;
  constants.reserve(deferred_graph.shape_input_slots.size());
  for (const int slot : deferred_graph.shape_input_slots)
    constants.push_back(MakeInts(slots[slot], std::vector(slots[slot].elements(), guess)));
  std::vector<TensorType> inputs;
  inputs.reserve(deferred_graph.tensor_slots.size());
  for (const int slot : deferred_graph.tensor_slots) inputs.push_back(slots[slot]);
  return PlanNextSegment(target, current, WithoutSearch(PlanOptions::From(current)), optimize,
                         constants, std::move(inputs));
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

}  // namespace

void PreloadLaterSegments(PlanCache& plans, const Plan& first, bool optimize) {
  int trials_left = kMaxTrialSegments;
  PreloadLaterSegments(plans, first, optimize, trials_left);
}

absl::StatusOr<RunReport> RunInSegments(PlanCache& plans, const PlanEntry& current, bool optimize,
                                        std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                        const RunOptions& options, int segment) {
  const std::shared_ptr<const DeferredGraph>& deferred_graph = current.plan->deferred_graph;
  if (!deferred_graph) return current.executor->Run(inputs, outputs, options);
  if (segment == kMaxSegments)
    return Invalid("shapes depend on data more than ", kMaxSegments, " times in a row");
  if (outputs.size() != deferred_graph->output_slots.size()) {
    return Invalid("the graph has ", deferred_graph->output_slots.size(), " outputs, but gets ",
                   outputs.size());
  }
  MEMFIT_RETURN_IF_ERROR(CheckNoOverlap(inputs, outputs));
  const size_t result_count = current.plan->graph.outputs.size();
  std::vector<Tensor> slots(inputs.begin(), inputs.end());
  slots.resize(inputs.size() + result_count + deferred_graph->graph.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) slots[deferred_graph->output_slots[i]] = outputs[i];

  const std::span<Tensor> results = std::span(slots).subspan(inputs.size(), result_count);
  const auto total_bytes = [&] {
    return std::accumulate(
        results.begin(), results.end(), int64_t{0},
        [](int64_t sum, const Tensor& each) { return sum + each.bytes().size(); });
  };
  const int64_t callers_bytes = total_bytes();
  MEMFIT_ASSIGN_OR_RETURN(RunReport report, current.executor->Run(inputs, results, options));
  const int64_t held =
      report.memory == MemoryUse::kStatic ? report.working_bytes : total_bytes() - callers_bytes;

  std::vector<Tensor> tensors;
  for (const int slot : deferred_graph->tensor_slots) tensors.push_back(slots[slot]);
  MEMFIT_ASSIGN_OR_RETURN(const PlanEntry next, ObtainNextSegment(plans, *current.plan,
                                                                  {.tensors = tensors,
                                                                   .deferred_graph = deferred_graph,
                                                                   .segment = segment + 1},
                                                                  slots, optimize));
  MEMFIT_ASSIGN_OR_RETURN(const RunReport rest,
                          RunInSegments(plans, next, optimize, tensors,
                                        std::span(slots).last(deferred_graph->graph.outputs.size()),
                                        options, segment + 1));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = slots[deferred_graph->output_slots[i]];
  // All segments use the same arena, so the bytes that they share count once.
  const int64_t reused = std::min(ArenaBytes(*current.plan), ArenaBytes(*next.plan));
  report.working_bytes = std::max(report.working_bytes, held + rest.working_bytes - reused);
  if (report.memory == MemoryUse::kStatic) report.memory = MemoryUse::kMixed;
  return report;
}

}  // namespace memfit
