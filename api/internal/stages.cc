#include "memfit/api/internal/stages.h"

#include <algorithm>
#include <numeric>

#include "memfit/api/internal/trial_plan.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/planner/planner.h"

namespace memfit {
namespace {

// Each stage binds the whole rest of the graph, so time and memory are quadratic in the number of
// stages.
constexpr int kMaxStages = 256;

// A while loop has a further stage for each iteration, so preloading needs a limit.
constexpr int kMaxTrialStages = 16;

std::string_view BytesOf(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), tensor.bytes().size()};
}

int64_t ArenaBytes(const Plan& plan) {
  return std::accumulate(plan.arena_bytes.begin(), plan.arena_bytes.end(), int64_t{0});
}

// Returns the options for planning the deferred graph of `current`.
PlanOptions OptionsForDeferredGraph(const Plan& current, bool optimize) {
  PlanOptions options = PlanOptions::From(current);
  options.optimize = optimize;
  // The arena's size is promised before the run, so a deferred graph stays out of the arena. Only
  // the mode for debugging, in which nothing shares bytes, needs an arena for every stage.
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
  return options;
}

absl::StatusOr<PlanCache::Entry> PlanDeferredGraph(PlanCache& plans, const Plan& current,
                                                   PlanCache::Key key,
                                                   std::span<const Tensor> slots, bool optimize) {
  std::string shape_inputs;
  for (const int slot : key.deferred_graph->shape_input_slots) shape_inputs += BytesOf(slots[slot]);
  key.shape_inputs = shape_inputs;
  return plans.Obtain(key, true, [&](std::vector<TensorType> inputs) -> absl::StatusOr<Plan> {
    std::vector<ConstantPtr> constants;
    for (const int slot : key.deferred_graph->shape_input_slots) {
      MEMFIT_ASSIGN_OR_RETURN(constants.emplace_back(),
                              MakeConstant(slots[slot].type(), absl::Cord(BytesOf(slots[slot]))));
    }
    PlanOptions options = OptionsForDeferredGraph(current, optimize);
    options.inputs = std::move(inputs);
    return MakePlan(std::make_shared<Graph>(key.deferred_graph->WithShapeInputs(constants)),
                    plans.target(), options);
  });
}

// Plans the deferred graph of `current` as if every element of its shape inputs were `guess`.
absl::StatusOr<Plan> PlanTrialStage(const Target& target, const Plan& current, int64_t guess,
                                    bool optimize) {
  const DeferredGraph& deferred_graph = *current.deferred_graph;
  std::vector<TensorType> slots = InputTypesOf(current.graph);
  for (const Output& output : current.graph.outputs)
    slots.push_back(current.graph.values[output.value].type);
  std::vector<ConstantPtr> constants;
  constants.reserve(deferred_graph.shape_input_slots.size());
  for (const int slot : deferred_graph.shape_input_slots)
    constants.push_back(MakeInts(slots[slot], std::vector(slots[slot].elements(), guess)));
  PlanOptions options = WithoutSearch(OptionsForDeferredGraph(current, optimize));
  options.inputs.emplace();
  for (const int slot : deferred_graph.tensor_slots) options.inputs->push_back(slots[slot]);
  return MakePlan(std::make_shared<Graph>(deferred_graph.WithShapeInputs(constants)), target,
                  options);
}

void PreloadLaterStages(PlanCache& plans, const Plan& current, bool optimize, int& trials_left) {
  for (const int64_t guess : {1, 0}) {
    if (!current.deferred_graph || --trials_left < 0) return;
    const absl::StatusOr<Plan> next = PlanTrialStage(plans.target(), current, guess, optimize);
    if (next.ok() && plans.PreloadWeights(*next).ok())
      PreloadLaterStages(plans, *next, optimize, trials_left);
  }
}

// Checks that no output overlaps another tensor. An executor checks only the tensors of its own
// stage, and a later stage must not overwrite those of an earlier one.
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

void PreloadLaterStages(PlanCache& plans, const Plan& first, bool optimize) {
  int trials_left = kMaxTrialStages;
  PreloadLaterStages(plans, first, optimize, trials_left);
}

absl::StatusOr<RunReport> RunInStages(PlanCache& plans, const PlanCache::Entry& current,
                                      bool optimize, std::span<const Tensor> inputs,
                                      std::span<Tensor> outputs, const RunOptions& options,
                                      int stage) {
  const std::shared_ptr<const DeferredGraph>& deferred_graph = current.plan->deferred_graph;
  if (!deferred_graph) return current.executor->Run(inputs, outputs, options);
  if (stage == kMaxStages)
    return Invalid("shapes depend on data more than ", kMaxStages, " times in a row");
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
  MEMFIT_ASSIGN_OR_RETURN(
      const PlanCache::Entry next,
      PlanDeferredGraph(plans, *current.plan,
                        {.tensors = tensors, .deferred_graph = deferred_graph, .stage = stage + 1},
                        slots, optimize));
  MEMFIT_ASSIGN_OR_RETURN(
      const RunReport rest,
      RunInStages(plans, next, optimize, tensors,
                  std::span(slots).last(deferred_graph->graph.outputs.size()), options, stage + 1));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = slots[deferred_graph->output_slots[i]];
  // All stages use the same arena, so the bytes that they share count once.
  const int64_t reused = std::min(ArenaBytes(*current.plan), ArenaBytes(*next.plan));
  report.working_bytes = std::max(report.working_bytes, held + rest.working_bytes - reused);
  if (report.memory == MemoryUse::kStatic) report.memory = MemoryUse::kMixed;
  return report;
}

}  // namespace memfit
