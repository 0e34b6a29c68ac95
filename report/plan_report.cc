#include "memfit/report/plan_report.h"

#include <algorithm>
#include <map>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/graph/op.h"
#include "memfit/planner/analysis/lifetimes.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/packing/pack.h"
#include "memfit/report/internal/stored_values.h"

namespace memfit {
namespace {

using Role = Report::Role;

constexpr size_t kNamesShown = 8;

std::string Count(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string SubtitleOf(const Plan& plan) {
  std::vector<std::string> words;
  for (const auto& [symbol, extent] : plan.bindings)
    words.push_back(absl::StrCat(symbol, "=", extent));
  words.push_back(Count(plan.steps.size(), "step"));
  words.push_back(Count(plan.threads, "thread"));
  words.emplace_back(plan.goal == Goal::kSpeed ? "planned for speed" : "planned for memory");
  if (plan.budget) words.push_back(absl::StrCat("within ", FormatBytes(*plan.budget)));
  return absl::StrJoin(words, ", ");
}

Report::Step StepOf(const Plan& plan, const Step& step) {
  const Node& first = plan.graph.nodes[step.nodes[0]];
  const auto op_name = [&](std::string* out, NodeId node) {
    absl::StrAppend(out, plan.graph.nodes[node].op->name);
  };
  return {.name = first.name.empty() && !step.outputs.empty()
                      ? plan.graph.values[step.outputs[0]].name
                      : first.name,
          .ops = absl::StrJoin(step.nodes, " + ", op_name),
          .kernel = step.kernel,
          .stream = step.stream};
}

// The tiles of a value are one family, and so are the workspaces of a node.
void FindFamilies(IdVector<StorageId, Report::Block>& blocks) {
  std::map<std::pair<Role, std::string_view>, int32_t> firsts;
  int32_t count = 0;
  for (Report::Block& block : blocks) {
    const bool whole = std::ranges::any_of(block.values, [&](const Report::StoredValue& value) {
      return value.base_name == block.name && value.tile.empty();
    });
    block.family =
        whole ? count : firsts.try_emplace({block.role, block.name}, count).first->second;
    count += block.family == count;
  }
}

// Makes a block for each storage. A block that holds values is named after the largest of them.
IdVector<StorageId, Report::Block> BlocksOf(const Plan& plan, std::span<const Report::Step> steps) {
  IdVector<StorageId, std::vector<Report::StoredValue>> values = StoredValuesOf(plan);
  const IdVector<StorageId, Lifetime> lifetimes = ArenaLifetimes(plan);
  IdVector<StorageId, Report::Block> blocks(plan.storages.size());
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    Report::Block& block = blocks[id];
    block = {.begin = lifetimes[id].begin,
             .end = lifetimes[id].end,
             .offset = storage.offset,
             .bytes = storage.bytes,
             .values = std::move(values[id])};
    if (!block.values.empty())
      block.name =
          std::ranges::max_element(block.values, {}, &Report::StoredValue::bytes)->base_name;
  }
  for (const StepId step : plan.steps.ids()) {
    for (const StorageId id : plan.steps[step].workspaces) {
      blocks[id].role = Role::kWorkspace;
      blocks[id].name = BaseNameOf(steps[step.index()].name);
    }
  }
  for (const Output& output : plan.graph.outputs) {
    Report::Block& block = blocks[plan.placements[output.value].storage];
    block.role = Role::kOutput;
    block.name = output.name;
    block.end = steps.size();
  }
  for (Report::Block& block : blocks) block.segments = {{block.begin, block.end, 0, block.bytes}};
  FindFamilies(blocks);
  return blocks;
}

// Packs blocks that have no addresses, only so that they can be drawn on the map.
void PackForDrawing(std::vector<Report::Block>& blocks) {
  std::vector<Buffer> buffers;
  buffers.reserve(blocks.size());
  for (const Report::Block& block : blocks)
    buffers.push_back({block.begin, block.end, block.bytes});
  // A plan's sizes are valid and cannot overflow, so Pack does not fail.
  const Packing packing = Pack(buffers, {.effort = kQuickEffort}).value();
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i].offset = packing.offsets[i];
}

std::vector<Report::Area> AreasOf(const Plan& plan, std::span<const Report::Step> steps) {
  std::vector<Report::Area> areas;
  for (const SpaceId space : plan.graph.spaces.ids()) {
    Report::Area& area = areas.emplace_back();
    area.name = plan.graph.spaces[space].name;
    if (plan.memory == MemoryMode::kDynamic) {
      area.note =
          "There is no arena: each block is allocated on its own, and placed here only to be "
          "drawn.";
    } else {
      area.height = plan.arena_bytes[space];
      area.capacity = plan.graph.spaces[space].capacity;
    }
  }
  Report::Area outputs{.name = "outputs",
                       .note =
                           "The outputs lie outside the arena. Until one is written, other values "
                           "may borrow its bytes."};
  IdVector<StorageId, Report::Block> blocks = BlocksOf(plan, steps);
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    if (storage.kind == StorageKind::kInput || storage.kind == StorageKind::kConstant) continue;
    Report::Area& area =
        storage.kind == StorageKind::kOutput ? outputs : areas[storage.space.index()];
    area.blocks.push_back(std::move(blocks[id]));
  }
  if (!outputs.blocks.empty()) areas.push_back(std::move(outputs));
  for (Report::Area& area : areas) {
    if (!area.height) PackForDrawing(area.blocks);
  }
  return areas;
}

void AddFigures(const Plan& plan, Report& report) {
  const Figures figures = FiguresOf(plan);
  report.figures = {{"Working memory", figures.working_bytes, "all but weights and inputs"}};
  if (plan.memory != MemoryMode::kDynamic) {
    report.figures.insert(
        report.figures.end(),
        {{"Arena", figures.arena_bytes, "values and workspaces"},
         {"Lower bound", figures.lower_bound_bytes, "most live at one step"},
         {"Outputs", figures.working_bytes - figures.arena_bytes, "outside the arena"}});
  }
  report.figures.insert(report.figures.end(),
                        {{"Without reuse", figures.no_reuse_bytes, "if nothing shared bytes"},
                         {"Weights", figures.weight_bytes, "as they are held"}});
  for (Report::Figure& figure : report.figures) {
    if (!plan.unplanned.empty()) figure.meaning.insert(0, "at least; ");
  }
  if (const int64_t gap = figures.arena_bytes - figures.lower_bound_bytes; gap > 0) {
    report.remedies.push_back({"A perfect packing", figures.working_bytes - gap,
                               "A bound: the arena with no holes and no padding at its peak"});
  }
}

void AddPasses(const Plan& plan, Report& report) {
  if (plan.peak_after_pass.empty()) return;
  report.passes.push_back({"as written", plan.peak_as_written});
  for (const auto& [pass, peak] : plan.peak_after_pass)
    report.passes.push_back({std::string(kPassNames[static_cast<int>(pass)]), peak});
}

void AddNotes(const Plan& plan, Report& report) {
  if (WithSubPlans(plan).size() > 1) {
    report.notes.emplace_back(
        "A Branch or Repeat step runs sub-plans. Its first workspace holds all their values and "
        "workspaces, and any other holds a second copy of a value that a loop carries.");
  }
  if (!plan.bounded.empty()) {
    report.notes.emplace_back(
        "Some shapes depend on data. The figures count those values at their largest. The map "
        "shows the steps before them, after which they use the same arena.");
  }
  if (const std::span<const std::string> names = plan.unplanned; !names.empty()) {
    const size_t shown = std::min(names.size(), kNamesShown);
    report.notes.push_back(absl::StrCat(
        "This plan is mixed. Values whose shapes depend on data are planned during the run, and "
        "are in none of these figures: ",
        absl::StrJoin(names.first(shown), ", "),
        shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more.") : "."));
  }
  if (std::ranges::any_of(plan.steps, [&](const Step& step) {
        return step.stream != plan.steps.begin()->stream;
      })) {
    report.notes.emplace_back(
        "The steps run on several streams. On the map, a block lasts until no stream can still be "
        "using it, so the peak there may be above the lower bound.");
  }
}

}  // namespace

Report ReportOn(const Plan& plan) {
  Report report{.title = plan.graph.name, .subtitle = SubtitleOf(plan)};
  for (const Step& step : plan.steps) report.steps.push_back(StepOf(plan, step));
  report.areas = AreasOf(plan, report.steps);
  AddFigures(plan, report);
  AddPasses(plan, report);
  AddNotes(plan, report);
  return report;
}

}  // namespace memfit
