// Combines the options for single regions (costs.h) into tilings of a whole schedule: for each
// limit on the peak, the fastest tiling that stays under it.
#ifndef MEMFIT_PLANNER_TILING_PARETO_H_
#define MEMFIT_PLANNER_TILING_PARETO_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/planner/tiling/costs.h"

namespace memfit {

// One way to tile a whole schedule. Its figures are estimates, combined from its RegionOptions.
struct TilingChoice {
  std::vector<TiledRegion> regions;  // The regions that are tiled, in order.
  int64_t peak = 0;
  double nanoseconds = 0;
  int64_t groups = 0;
  bool can_nest = false;
};

// Returns tilings from the fastest to the smallest, with peaks at least a few percent apart. Each
// is a shortest path by time through the groups, whose edges are the options under its limit, and
// takes O(options) to find. The list ends before the unrolled graph would get too large. `options`
// must be sorted by their last group.
std::vector<TilingChoice> ParetoFrontier(std::span<const RegionOption> options);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TILING_PARETO_H_
