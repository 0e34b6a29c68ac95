#include "memfit/api/internal/stages.h"

#include <algorithm>
#include <numeric>

#include "memfit/base/status.h"
#include "memfit/planner/planner.h"

namespace memfit {
namespace {

// Each stage binds all that is left, so time and memory grow with the square of their number.
constexpr int kMaxStages = 256;

std::string_view BytesOf(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), tensor.bytes().size()};
}

int64_t ArenaBytes(const Plan& plan) {
  return std::accumulate(plan.arena_bytes.begin(), plan.arena_bytes.end(), int64_t{0});
}

// The settings of `head`, for the plan of its remainder.
PlanOptions OptionsAfter(const Plan& head, bool optimize) {
  // The arena is a figure that is promised before the run, so a remainder stays out of it. Only the
  // mode for debugging, in which nothing shares bytes, needs an arena for every stage.
  PlanOptions options{
      .memory = head.memory == MemoryMode::kNoReuse ? head.memory : MemoryMode::kDynamic,
      .goal = head.goal,
      .budget = head.budget,
      .optimize = optimize,
      .without = head.without};
  // Only opaque nodes need the extents of symbols. A symbol that the remainder lacks is refused.
  const Graph& graph = head.deferred_graph->graph;
  for (const Node& node : graph.nodes) {
    if (node.op != &OpaqueOp()) continue;
    for (const ValueId output : node.outputs) {
      for (const Dimension& dimension : graph.values[output].declared->shape) {
        const auto bound = head.bindings.find(dimension.symbol);
        if (bound != head.bindings.end()) options.bindings.insert(*bound);
      }
    }
  }
  return options;
}

absl::StatusOr<PlanCache::Entry> PlanDeferredGraph(PlanCache& plans, const Plan& head,
                                                   PlanCache::Key key,
                                                   std::span<const Tensor> slots, bool optimize) {
  std::string answers;
  for (const int slot : key.deferred_graph->answer_slots) answers += BytesOf(slots[slot]);
  key.answers = answers;
  return plans.Obtain(key, true, [&](std::vector<TensorType> inputs) -> absl::StatusOr<Plan> {
    std::vector<ConstantPtr> constants;
    for (const int slot : key.deferred_graph->answer_slots) {
      MEMFIT_ASSIGN_OR_RETURN(constants.emplace_back(),
                              MakeConstant(slots[slot].type(), absl::Cord(BytesOf(slots[slot]))));
    }
    PlanOptions options = OptionsAfter(head, optimize);
    options.inputs = std::move(inputs);
    return MakePlan(std::make_shared<Graph>(key.deferred_graph->Answered(constants)),
                    plans.target(), options);
  });
}

// An executor checks only its own tensors, and a later stage must not write over an earlier one's.
absl::Status CheckApart(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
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

absl::StatusOr<RunReport> RunInStages(PlanCache& plans, const PlanCache::Entry& head, bool optimize,
                                      std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                      const RunOptions& options, int stage) {
  const std::shared_ptr<const DeferredGraph>& deferred_graph = head.plan->deferred_graph;
  if (!deferred_graph) return head.executor->Run(inputs, outputs, options);
  if (stage == kMaxStages)
    return Invalid("shapes depend on data more than ", kMaxStages, " times in a row");
  if (outputs.size() != deferred_graph->output_slots.size()) {
    return Invalid("the graph has ", deferred_graph->output_slots.size(), " outputs, but gets ",
                   outputs.size());
  }
  MEMFIT_RETURN_IF_ERROR(CheckApart(inputs, outputs));
  const size_t handed_on = head.plan->graph.outputs.size();
  std::vector<Tensor> slots(inputs.begin(), inputs.end());
  slots.resize(inputs.size() + handed_on + deferred_graph->graph.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) slots[deferred_graph->output_slots[i]] = outputs[i];

  const std::span<Tensor> early = std::span(slots).subspan(inputs.size(), handed_on);
  const auto total_bytes = [&] {
    return std::accumulate(
        early.begin(), early.end(), int64_t{0},
        [](int64_t sum, const Tensor& each) { return sum + each.bytes().size(); });
  };
  const int64_t bound_bytes = total_bytes();
  MEMFIT_ASSIGN_OR_RETURN(RunReport report, head.executor->Run(inputs, early, options));
  const int64_t held =
      report.memory == MemoryUse::kStatic ? report.working_bytes : total_bytes() - bound_bytes;

  std::vector<Tensor> tensors;
  for (const int slot : deferred_graph->tensor_slots) tensors.push_back(slots[slot]);
  MEMFIT_ASSIGN_OR_RETURN(
      const PlanCache::Entry tail,
      PlanDeferredGraph(plans, *head.plan,
                        {.tensors = tensors, .deferred_graph = deferred_graph, .stage = stage + 1},
                        slots, optimize));
  MEMFIT_ASSIGN_OR_RETURN(
      const RunReport rest,
      RunInStages(plans, tail, optimize, tensors,
                  std::span(slots).last(deferred_graph->graph.outputs.size()), options, stage + 1));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = slots[deferred_graph->output_slots[i]];
  // Stages take turns in one arena.
  const int64_t reused = std::min(ArenaBytes(*head.plan), ArenaBytes(*tail.plan));
  report.working_bytes = std::max(report.working_bytes, held + rest.working_bytes - reused);
  if (report.memory == MemoryUse::kStatic) report.memory = MemoryUse::kMixed;
  return report;
}

}  // namespace memfit
