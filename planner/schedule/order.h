// Memory-aware scheduling: reorders a Schedule's groups to lower the peak of live bytes. It runs
// after fusion and before tiling.
#ifndef MEMFIT_PLANNER_SCHEDULE_ORDER_H_
#define MEMFIT_PLANNER_SCHEDULE_ORDER_H_

#include <vector>

#include "memfit/planner/schedule/tasks.h"

namespace memfit {

// Returns a topological order of the tasks whose peak is never above that of their given order.
//
// It starts from the given order or a depth-first one, whichever is better, and improves that in
// windows of up to 128 tasks. In each window it runs a dynamic program over the sets of tasks that
// can have finished, by increasing size, and keeps the lowest peak for each set. That is exact
// while there are few sets of each size, and a beam search otherwise. The beam narrows as the graph
// grows, to keep the time linear.
std::vector<int> BestOrder(const Tasks& tasks);

// Returns the schedule's groups in BestOrder. Each view directly follows the group whose result it
// reads, and views of inputs and constants that need no copy come first. So no view separates steps
// that could be tiled together.
std::vector<Group> Reorder(const Schedule& schedule);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_ORDER_H_
