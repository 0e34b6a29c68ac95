#include "memfit/planner/schedule/transfer_schedule.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>
#include <utility>

namespace memfit {
namespace {

// When a group runs relative to the GPU's work. Groups are sorted by this.
enum class Phase : uint8_t { kBefore, kUploads, kDuring, kAfter };

struct Task {
  Group group;
  std::vector<int> predecessors;  // The tasks whose results it reads.
  bool reads_device = false, writes_device = false;
  // Whether it depends on the GPU, and whether the GPU depends on it. Both hold for the GPU's own
  // work.
  bool follows_device = false, feeds_device = false;
  Phase phase = Phase::kDuring;
  int position = 0;

  bool downloads() const { return reads_device && !writes_device; }
};

bool IsOnDevice(const Graph& graph, ValueId value) {
  return value && graph.space_kind(value) == SpaceKind::kDevice;
}

std::vector<Task> TasksOf(const Graph& graph, std::vector<Group> groups) {
  std::vector<Task> tasks;
  IdVector<ValueId, int> producer(graph.values.size(), -1);
  for (Group& group : groups) {
    Task task{.group = std::move(group), .position = static_cast<int>(tasks.size())};
    for (const NodeId id : task.group) {
      for (const ValueId input : graph.nodes[id].inputs) {
        task.reads_device |= IsOnDevice(graph, input);
        if (input && producer[input] >= 0) task.predecessors.push_back(producer[input]);
      }
    }
    for (const ValueId output : graph.nodes[task.group.back()].outputs) {
      task.writes_device |= IsOnDevice(graph, output);
      producer[output] = task.position;
    }
    tasks.push_back(std::move(task));
  }
  return tasks;
}

void AssignPhases(std::vector<Task>& tasks) {
  for (Task& task : tasks) {
    const bool waits =
        task.reads_device || std::ranges::any_of(task.predecessors, [&](int earlier) {
          return tasks[earlier].follows_device;
        });
    task.follows_device = waits || task.writes_device;
    if (!waits) task.phase = task.writes_device ? Phase::kUploads : Phase::kBefore;
  }
  for (Task& task : tasks | std::views::reverse) {
    task.feeds_device |= task.writes_device;
    for (const int earlier : task.predecessors) tasks[earlier].feeds_device |= task.feeds_device;
    if (task.downloads()) {
      task.position = task.predecessors.empty() ? -1 : task.predecessors[0];
    } else if (task.phase == Phase::kDuring && !task.feeds_device) {
      task.phase = Phase::kAfter;
    }
  }
}

}  // namespace

std::vector<Group> OrderAroundDevice(const Graph& graph, std::vector<Group> groups) {
  std::vector<Task> tasks = TasksOf(graph, std::exchange(groups, {}));
  AssignPhases(tasks);
  std::ranges::stable_sort(tasks, {},
                           [](const Task& task) { return std::tuple(task.phase, task.position); });
  for (Task& task : tasks) groups.push_back(std::move(task.group));
  return groups;
}

// Some transfers keep their stream, because no kernel could overlap them: the first upload, the
// downloads after the GPU's last kernel, and those that a host step separates from the start or the
// end of the GPU's work.
void OverlapTransfers(Plan& plan) {
  const auto writes_device = [&](const Step& step) {
    return IsOnDevice(plan.graph, step.outputs[0]);
  };
  const auto reads_device = [&](const Step& step) {
    return std::ranges::any_of(step.inputs,
                               [&](ValueId input) { return IsOnDevice(plan.graph, input); });
  };
  int32_t last_stream = 0;
  for (const Step& step : plan.steps) last_stream = std::max(last_stream, step.stream);
  if (last_stream + 2 >= kMaxStreams) return;
  const auto uploads = [&](const Step& step) { return writes_device(step) && !reads_device(step); };
  for (Step& step : plan.steps | std::views::drop_while(std::not_fn(writes_device)) |
                        std::views::take_while(uploads) | std::views::drop(1)) {
    step.stream = last_stream + 1;
  }
  for (Step& step :
       plan.steps | std::views::reverse | std::views::drop_while(std::not_fn(writes_device))) {
    if (writes_device(step)) continue;
    if (!reads_device(step)) break;
    step.stream = last_stream + 2;
  }
}

}  // namespace memfit
