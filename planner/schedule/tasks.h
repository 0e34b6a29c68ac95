// The model of a Schedule that ordering (order.h) searches over: tasks that allocate, read and free
// blocks of bytes. It leaves out layout copies and the workspaces of the target's kernels.
#ifndef MEMFIT_PLANNER_SCHEDULE_TASKS_H_
#define MEMFIT_PLANNER_SCHEDULE_TASKS_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "memfit/planner/schedule/schedule.h"

namespace memfit {

struct Tasks {
  // A group, followed by the groups that are views of its results.
  struct Task {
    std::vector<int> groups;
    std::vector<int> after;     // The tasks whose results it reads.
    std::vector<int> reads;     // The blocks that it reads, each once.
    std::vector<int> makes;     // The blocks that it allocates.
    std::vector<int> replaces;  // The blocks that it can overwrite if it is their last reader.
  };

  // The memory of one result and its views, or of a declared workspace. A graph output counts as 0
  // bytes, since it is held throughout the run.
  struct Block {
    int64_t bytes = 0;
    int readers = 0;
  };

  // Without `aliases`, a view is a task with a block of its own, and nothing is overwritten.
  Tasks(const Schedule& schedule, bool aliases);

  // Returns the schedule's own order: 0, 1, 2 and so on.
  std::vector<int> GivenOrder() const;

  // The bytes that are live while each task of `order` runs.
  std::vector<int64_t> LiveBytesOf(std::span<const int> order) const;
  int64_t PeakOf(std::span<const int> order) const {
    return order.empty() ? 0 : std::ranges::max(LiveBytesOf(order));
  }

  // `needs` is the bytes that a task takes while it runs, beyond those live before it. `change` is
  // the net change in live bytes once it has finished.
  struct Effect {
    int64_t needs = 0, change = 0;
  };
  template <typename ReadsLast>
  Effect EffectOf(int index, const ReadsLast& reads_last) const {
    const Task& task = tasks[index];
    Effect effect;
    for (const int block : task.makes) {
      effect.needs += blocks[block].bytes;
      if (blocks[block].readers > 0) effect.change += blocks[block].bytes;
    }
    for (const int block : task.reads) effect.change -= reads_last(block) ? blocks[block].bytes : 0;
    if (std::ranges::any_of(task.replaces, reads_last)) effect.needs -= blocks[task.makes[0]].bytes;
    return effect;
  }

  std::vector<Task> tasks;
  std::vector<Block> blocks;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_TASKS_H_
