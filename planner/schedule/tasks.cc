#include "memfit/planner/schedule/tasks.h"

#include <algorithm>
#include <numeric>

#include "memfit/graph/opaque.h"

namespace memfit {
namespace {

constexpr int kNone = -1;

// Whether `node` may overwrite `input` with its first output.
bool MayOverwrite(const Graph& graph, const Node& node, ValueId input) {
  if (node.op->elementwise || (node.op->in_place && input == node.inputs[0])) {
    return graph.values[input].type == graph.values[node.outputs[0]].type;
  }
  return std::ranges::any_of(DeclaredAliases(node), [&](Alias alias) {
    return alias.output == 0 && node.inputs[alias.input] == input;
  });
}

void SortUnique(std::vector<int>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
}

}  // namespace

Tasks::Tasks(const Schedule& schedule, bool aliases) {
  const Graph& graph = schedule.graph;
  IdVector<ValueId, int> task_of(graph.values.size(), kNone), block_of(graph.values.size(), kNone);
  for (int index = 0; index < schedule.size(); ++index) {
    const Values& results = schedule.results(index);
    const bool view = aliases && schedule.IsView(index);
    if (const ValueId base = view ? schedule.head(index).inputs[0] : ValueId();
        base && task_of[base] != kNone) {
      tasks[task_of[base]].groups.push_back(index);
      for (const ValueId result : results) {
        task_of[result] = task_of[base];
        block_of[result] = block_of[base];
      }
      continue;
    }
    Task task{.groups = {index}};
    for (const NodeId id : schedule.groups[index]) {
      const Node& node = graph.nodes[id];
      for (const ValueId input : node.inputs) {
        if (!input || task_of[input] == kNone) continue;
        task.after.push_back(task_of[input]);
        if (block_of[input] == kNone) continue;
        task.reads.push_back(block_of[input]);
        const TensorType& type = graph.values[results[0]].type;
        if (aliases && MayOverwrite(graph, node, input) &&
            blocks[block_of[input]].bytes == type.bytes()) {
          task.replaces.push_back(block_of[input]);
        }
      }
    }
    SortUnique(task.after);
    SortUnique(task.reads);
    for (const int block : task.reads) ++blocks[block].readers;
    for (const ValueId result : results) {
      task_of[result] = tasks.size();
      if (view) continue;
      task.makes.push_back(block_of[result] = blocks.size());
      blocks.push_back({graph.values[result].type.bytes()});
    }
    for (const Workspace& workspace : schedule.head(index).workspaces) {
      task.makes.push_back(blocks.size());
      blocks.push_back({workspace.bytes});
    }
    tasks.push_back(std::move(task));
  }
  for (const Output& output : graph.outputs) {
    if (block_of[output.value] != kNone) blocks[block_of[output.value]].bytes = 0;
  }
}

std::vector<int> Tasks::GivenOrder() const {
  std::vector<int> order(tasks.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<int64_t> Tasks::LiveBytesOf(std::span<const int> order) const {
  std::vector<int> done(blocks.size());
  std::vector<int64_t> live_bytes;
  int64_t live = 0;
  for (const int task : order) {
    for (const int block : tasks[task].reads) ++done[block];
    const auto [needs, change] =
        EffectOf(task, [&](int block) { return done[block] == blocks[block].readers; });
    live_bytes.push_back(live + needs);
    live += change;
  }
  return live_bytes;
}

}  // namespace memfit
