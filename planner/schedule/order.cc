#include "memfit/planner/schedule/order.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"

namespace memfit {
namespace {

constexpr size_t kWindow = 128;
constexpr size_t kMostWidth = 256, kMostStates = 100'000;

using TaskSet = absl::uint128;  // A bit set, indexed by position in the window.

TaskSet Only(size_t position) { return TaskSet(1) << position; }

// Returns an order in which each task runs as late as possible, just before its first consumer. A
// task's deepest predecessor runs first, so that the results of shallow ones are not held
// meanwhile.
std::vector<int> DepthFirst(const Tasks& tasks) {
  std::vector<bool> needed(tasks.tasks.size()), seen(tasks.tasks.size());
  std::vector<int> depths;
  std::vector<std::vector<int>> after;
  for (const Tasks::Task& task : tasks.tasks) {
    for (const int earlier : task.after) needed[earlier] = true;
    std::ranges::stable_sort(after.emplace_back(task.after), std::greater(),
                             [&](int earlier) { return depths[earlier]; });
    depths.push_back(task.after.empty() ? 0 : depths[after.back()[0]] + 1);
  }
  std::vector<int> order;
  std::vector<std::pair<int, size_t>> path;
  for (int end = 0; end < tasks.tasks.size(); ++end) {
    if (!needed[end]) path.emplace_back(end, 0);
    while (!path.empty()) {
      auto& [task, next] = path.back();
      if (next == after[task].size()) {
        order.push_back(task);
        path.pop_back();
      } else if (const int earlier = after[task][next++]; !seen[earlier]) {
        seen[earlier] = true;
        path.emplace_back(earlier, 0);
      }
    }
  }
  return order;
}

// For each group, whether it views an input or a constant with no need for a copy.
std::vector<bool> FreeViewsOfSources(const Schedule& schedule) {
  const Graph& graph = schedule.graph;
  IdVector<ValueId, bool> made(graph.values.size());
  absl::flat_hash_map<ValueId, Layout> layouts;
  std::vector<bool> free(schedule.size());
  for (int group = 0; group < schedule.size(); ++group) {
    const Node& node = schedule.head(group);
    if (schedule.IsView(group) && node.outputs.size() == 1 && !made[node.inputs[0]]) {
      const Value &base = graph.values[node.inputs[0]], &result = graph.values[node.outputs[0]];
      const Layout layout =
          layouts.try_emplace(node.inputs[0], Layout{DenseStrides(base.type.shape)}).first->second;
      const std::optional<Layouts> viewed =
          node.op->view({node.attributes, base.type.shape, layout, {&result.type, 1}});
      free[group] = viewed && base.space == result.space;
      if (free[group]) layouts[node.outputs[0]] = viewed->front();
    }
    for (const ValueId result : schedule.results(group)) made[result] = !free[group];
  }
  return free;
}

// Reorders one window of tasks in place. Live bytes are relative to those at the window's start.
class WindowSearch {
 public:
  // `reads_done` says how often the tasks before the window have read each block.
  WindowSearch(const Tasks& tasks, std::span<int> order, const std::vector<int>& reads_done)
      : tasks_(tasks), order_(order), given_(order.begin(), order.end()), after_(order.size()) {
    absl::flat_hash_map<int, size_t> positions;
    for (size_t i = 0; i < given_.size(); ++i) {
      const Tasks::Task& task = tasks.tasks[given_[i]];
      positions[given_[i]] = i;
      for (const int earlier : task.after) {
        if (positions.contains(earlier)) after_[i] |= Only(positions[earlier]);
      }
      for (const int block : task.reads) {
        Readers& readers = readers_[block];
        readers.set |= Only(i);
        readers.all = reads_done[block] + ++readers.count == tasks.blocks[block].readers;
      }
    }
  }

  // Keeps at most `width` states of each size. Whenever only one state is left, and it has run the
  // same tasks as the given order, its order replaces that part of the given one if its peak is
  // lower.
  void Run(size_t width) {
    std::vector<std::vector<State>> layers = {{State()}};
    State given;
    for (size_t count = 1; count <= given_.size(); ++count) {
      given = After(given, count - 1);
      layers.push_back(Next(layers.back(), width));
      if (layers.back().size() > 1 || layers.back()[0].done != given.done) continue;
      if (layers.back()[0].peak < given.peak) {
        for (size_t layer = layers.size() - 1, index = 0, place = count; layer > 0; --layer) {
          order_[--place] = given_[layers[layer][index].last];
          index = layers[layer][index].parent;
        }
      }
      given.peak = INT64_MIN;
      layers = {{given}};
    }
  }

 private:
  struct Readers {
    TaskSet set = 0;
    int count = 0;
    bool all = false;  // Whether the block has no reader after this window.
  };

  // A set of finished tasks, and the best order found for it: `last` is that order's last task, and
  // `parent` is the index of the state before it in the previous layer.
  struct State {
    TaskSet done = 0;
    int64_t live = 0, peak = INT64_MIN;
    size_t last = 0, parent = 0;
  };

  State After(const State& state, size_t position) const {
    const TaskSet done = state.done | Only(position);
    const auto [needs, change] = tasks_.EffectOf(given_[position], [&](int block) {
      const Readers& readers = readers_.at(block);
      return readers.all && (readers.set & ~done) == 0;
    });
    return {done, state.live + change, std::max(state.peak, state.live + needs), position};
  }

  std::vector<State> Next(const std::vector<State>& states, size_t width) const {
    std::vector<State> next;
    absl::flat_hash_map<TaskSet, size_t> places;
    for (size_t parent = 0; parent < states.size(); ++parent) {
      const TaskSet undone = ~states[parent].done;
      for (size_t i = 0; i < given_.size(); ++i) {
        if ((undone & (Only(i) | after_[i])) != Only(i)) continue;
        State state = After(states[parent], i);
        state.parent = parent;
        const auto [place, fresh] = places.try_emplace(state.done, next.size());
        if (fresh) next.push_back(state);
        if (state.peak < next[place->second].peak) next[place->second] = state;
      }
    }
    if (next.size() > width) {
      // The live bytes weigh as much as the peak so far, since they decide the peaks to come.
      std::ranges::nth_element(next, next.begin() + width, {}, [](const State& state) {
        return std::tuple(state.peak + state.live, state.done);
      });
      next.resize(width);
    }
    return next;
  }

  const Tasks& tasks_;
  std::span<int> order_;
  const std::vector<int> given_;
  std::vector<TaskSet> after_;
  absl::flat_hash_map<int, Readers> readers_;
};

}  // namespace

std::vector<int> BestOrder(const Tasks& tasks) {
  std::vector<int> order = tasks.GivenOrder();
  if (std::vector<int> deep = DepthFirst(tasks); tasks.PeakOf(deep) < tasks.PeakOf(order))
    order = std::move(deep);
  const std::vector<int64_t> live_bytes = tasks.LiveBytesOf(order);
  const size_t width = std::min(kMostStates / (order.size() + 1), kMostWidth);
  std::vector<int> reads_done(tasks.blocks.size());
  for (size_t begin = 0, end = 0; width > 1 && begin < order.size(); begin = end) {
    end = order.size();
    if (end - begin > kWindow) {  // End the window where the fewest bytes are live.
      const auto half =
          std::span(live_bytes).subspan(begin + kWindow / 2, kWindow / 2) | std::views::reverse;
      end = begin + kWindow - (std::ranges::min_element(half) - half.begin());
    }
    const std::span<int> window = std::span(order).subspan(begin, end - begin);
    WindowSearch(tasks, window, reads_done).Run(width);
    for (const int task : window) {
      for (const int block : tasks.tasks[task].reads) ++reads_done[block];
    }
  }
  return order;
}

std::vector<Group> Reorder(const Schedule& schedule) {
  const Tasks tasks(schedule, /*aliases=*/true);
  const std::vector<bool> early = FreeViewsOfSources(schedule);
  std::vector<Group> groups;
  for (int group = 0; group < schedule.size(); ++group) {
    if (early[group]) groups.push_back(schedule.groups[group]);
  }
  for (const int task : BestOrder(tasks)) {
    for (const int group : tasks.tasks[task].groups) {
      if (!early[group]) groups.push_back(schedule.groups[group]);
    }
  }
  return groups;
}

}  // namespace memfit
