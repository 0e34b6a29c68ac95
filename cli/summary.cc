#include "memfit/cli/summary.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/cli/notice.h"
#include "memfit/graph/op.h"
#include "memfit/planner/analysis/dequantized_readers.h"
#include "memfit/report/internal/stored_values.h"

namespace memfit {

constexpr size_t kNamesShown = 8;

namespace {

// A custom kernel has the same kind on either device, so the operands' memory must tell.
bool IsOnGpu(const Plan& plan, const Step& step) {
  const auto is_on_gpu = [&](StorageId id) {
    return plan.graph.spaces[plan.storages[id].space].kind() == SpaceKind::kDevice;
  };
  const KernelKind kind = step.kernel_kind;
  return (kind == KernelKind::kCuda || kind == KernelKind::kCustom) &&
         std::ranges::any_of(StoragesOf(plan, step), is_on_gpu);
}

// Lists the first few names, as in "a, b and 5 more".
std::string FirstNames(std::span<const std::string> names) {
  const size_t shown = std::min(names.size(), kNamesShown);
  return absl::StrCat(
      absl::Utf8SafeCEscape(absl::StrJoin(names.first(shown), ", ")),
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

// Formats a figure for its column. One that leaves out the deferred part of a graph says so.
std::string FormatFigure(int64_t bytes, bool partial) {
  return absl::StrFormat("%s%10s", partial ? "at least " : "", FormatBytes(bytes));
}

// Returns the name that all the tiles of a node share: its own, or else that of its result.
std::string_view SourceNameOf(const Graph& graph, const Node& node) {
  if (!node.name.empty()) return node.name;
  return absl::StripSuffix(BaseNameOf(graph.values[node.outputs[0]].name), "/copy");
}

}  // namespace

void Summary::AddLine(std::string_view label, std::string_view text) {
  absl::StrAppendFormat(&lines_, "%-14s %s\n", label, text);
}

void Summary::AddMemory(const Plan& plan, const std::optional<Measured>& measured) {
  Figures figures = FiguresOf(plan);
  MemoryUse use = plan.memory == MemoryMode::kDynamic ? MemoryUse::kDynamic : MemoryUse::kStatic;
  if (!plan.unplanned.empty() && use == MemoryUse::kStatic) use = MemoryUse::kMixed;
  if (measured) {
    figures.working_bytes = measured->report.working_bytes;
    if (measured->report.fell_back()) use = measured->report.memory;
    if (plan.deferred_graph) figures.weight_bytes = measured->weight_bytes;
  }
  const auto add = [&](std::string_view key, int64_t bytes, std::string_view label,
                       std::string_view meaning, bool whole = false) {
    json_[key] = bytes;
    const bool partial = !whole && !plan.unplanned.empty();
    if (partial) json_["at_least"].push_back(key);
    if (!label.empty()) AddLine(label, absl::StrCat(FormatFigure(bytes, partial), "  ", meaning));
  };
  json_["memory_mode"] = Name(use);
  json_["steps"] = plan.steps.size();
  json_["threads"] = plan.threads;
  AddLine("plan", absl::StrCat(Name(use), ", ", plan.steps.size(), " steps, ", plan.threads,
                               " thread", plan.threads > 1 ? "s" : ""));
  const bool has_arena = use != MemoryUse::kDynamic;
  add("arena_bytes", has_arena ? figures.arena_bytes : 0, has_arena ? "arena" : "",
      "one buffer for every value and workspace");
  add("lower_bound_bytes", has_arena ? figures.lower_bound_bytes : 0,
      has_arena ? "lower bound" : "", "the most that is live at one step");
  add("no_reuse_bytes", figures.no_reuse_bytes, "without reuse", "if nothing shared bytes");
  add("working_bytes", figures.working_bytes, "working",
      absl::StrCat("all that a run holds beyond weights and inputs, ",
                   measured ? "measured" : "predicted"),
      measured.has_value());
  add("weight_bytes", figures.weight_bytes, "weights", "as they are held", measured.has_value());
  if (!plan.unplanned.empty()) AddDynamicValues(plan, measured.has_value());
  if (!plan.bounded.empty()) AddBoundedValues(plan);
  AddSubPlans(plan);
  AddGpuSteps(plan);
  AddReferenceSteps(plan);
}

void Summary::AddPasses(const Plan& plan) {
  int64_t before = plan.peak_as_written;
  json_["load_as_written_bytes"] = before;
  // The memory of sub-plans is a workspace, and those count from aliasing on.
  const bool mixed = plan.deferred_graph != nullptr, nested = WithSubPlans(plan).size() > 1;
  AddLine("as written", absl::StrCat(FormatFigure(before, mixed || nested),
                                     "  the most that is live at one step, with the outputs"));
  for (const auto& [pass, peak] : plan.peak_after_pass) {
    const std::string_view name = kPassNames[static_cast<int>(pass)];
    const int64_t saved = std::exchange(before, peak) - peak;
    json_["passes"].push_back({{"name", name}, {"load_bytes", peak}, {"saved_bytes", saved}});
    AddLine(absl::StrCat("+ ", name),
            absl::StrFormat(
                "%s  %s", FormatFigure(peak, mixed || (nested && pass == Pass::kFusion)),
                saved < 0
                    ? absl::StrCat(FormatBytes(-saved), " more, with workspaces and layout copies")
                    : absl::StrCat(FormatBytes(saved), " saved")));
  }
}

void Summary::AddSubPlans(const Plan& plan) {
  const std::vector<const Plan*> plans = WithSubPlans(plan);
  if (plans.size() == 1) return;
  size_t steps = 0;
  for (const Plan* each : std::span(plans).subspan(1)) steps += each->steps.size();
  json_["sub_plans"] = plans.size() - 1;
  json_["sub_plan_steps"] = steps;
  AddLine("sub-plans", absl::StrCat(plans.size() - 1, " for branches and loops, with ", steps,
                                    " more steps; their memory is in these figures"));
}

void Summary::AddGpuSteps(const Plan& plan) {
  int64_t on_gpu = 0;
  std::map<std::string_view, int> on_host;
  for (const Step& step : plan.steps) {
    const Op* const op = plan.graph.nodes[step.nodes[0]].op;
    if (IsOnGpu(plan, step)) {
      ++on_gpu;
    } else if (op != &CopyOp()) {
      ++on_host[op->name];
    }
  }
  if (on_gpu == 0) return;
  json_["gpu_steps"] = on_gpu;
  json_["host_steps"] = on_host;
  AddLine("gpu", absl::StrCat(on_gpu, " steps", on_host.empty() ? "" : "; on the CPU: ",
                              absl::StrJoin(on_host, ", ", absl::PairFormatter(" x"))));
}

void Summary::AddReferenceSteps(const Plan& plan) {
  std::map<std::string_view, int> counts;
  for (const Plan* each : WithSubPlans(plan)) {
    for (const Step& step : each->steps) {
      if (step.kernel_kind == KernelKind::kReference)
        ++counts[each->graph.nodes[step.nodes[0]].op->name];
    }
  }
  if (counts.empty()) return;
  json_["reference_steps"] = counts;
  AddLine("not tuned", absl::StrCat(absl::StrJoin(counts, ", ", absl::PairFormatter(" x")),
                                    ": on the reference kernels, which are slow"));
}

void Summary::AddDequantizedNodes(const Plan& plan) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  std::map<std::string_view, int> counts;
  for (const Plan* each : WithSubPlans(plan)) {
    for (const NodeId id : DequantizedReaders(*each)) {
      const Node& node = each->graph.nodes[id];
      const std::string_view name = SourceNameOf(each->graph, node);
      if (!seen.insert(name).second) continue;
      names.emplace_back(name);
      ++counts[node.op->name];
    }
  }
  json_["dequantized_nodes"] = names;
  if (names.empty()) return;
  AddLine("in float", absl::StrCat(names.size(), names.size() > 1 ? " nodes read" : " node reads",
                                   " dequantised values: ",
                                   absl::StrJoin(counts, ", ", absl::PairFormatter(" x"))));
  AddLine("", FirstNames(names));
}

void Summary::AddDynamicValues(const Plan& plan, bool measured) {
  json_["dynamic_values"] = plan.unplanned;
  AddLine("dynamic", FirstNames(plan.unplanned));
  AddLine("",
          absl::StrCat(
              "Their shapes depend on data. They, and their steps' workspaces and weights, are in ",
              measured ? "no figure but 'working' and 'weights'." : "none of these figures."));
  if (!plan.unbounded_cause.empty()) {
    json_["unbounded_cause"] = plan.unbounded_cause;
    AddLine("no bound", plan.unbounded_cause);
  }
  if (plan.unbounded.empty()) return;
  json_["unbounded_values"] = plan.unbounded;
  AddLine("",
          absl::StrCat("To include them, give --max-dim NAME=N for ", FirstNames(plan.unbounded)));
}

void Summary::AddBoundedValues(const Plan& plan) {
  json_["bounded_values"] = plan.bounded;
  AddLine("bounded", FirstNames(plan.bounded));
  AddLine("", "Their shapes depend on data. The predicted figures count them at their largest.");
}

void Summary::AddUpperBounds(const Model& model) {
  if (!model.ceiling()) return;
  json_["max_arena_bytes"] = model.ceiling()->arena_bytes;
  json_["max_working_bytes"] = model.ceiling()->working_bytes;
  AddLine("at most", absl::StrFormat("%10s  working, for every shape up to the bounds",
                                     FormatBytes(model.ceiling()->working_bytes)));
}

void Summary::Print(bool as_json) const {
  if (as_json) return PrintJson(json_);
  std::cout << lines_;
}

ModelOptions OptionsOf(const GraphFlags& flags, const ExecutorOptions& executor) {
  return {.threads = flags.threads,
          .memory = flags.memory,
          .goal = flags.goal,
          .budget = flags.budget,
          .bindings = flags.dimensions,
          .bounds = flags.bounds,
          .without = flags.without,
          .executor = executor,
          .device = flags.device,
          .tf32 = flags.tf32,
          .prepare = false,  // `plan` reads no weights, and `run` prepares for its inputs' shapes.
          .seed = flags.seed};
}

absl::StatusOr<std::unique_ptr<Model>> CreateModel(GraphFile file, const GraphFlags& flags,
                                                   const ExecutorOptions& executor) {
  MEMFIT_ASSIGN_OR_RETURN(
      std::unique_ptr<Model> model,
      At(Model::CreateFromValid(std::move(file), OptionsOf(flags, executor)), flags.path));
  if (model->planned_again()) {
    Notice(absl::StrCat(flags.path,
                        ": planned again, because the saved steps are not those for its graph, "
                        "these options and this machine"));
  }
  return model;
}

}  // namespace memfit
