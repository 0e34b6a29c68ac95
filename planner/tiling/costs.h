// The cost model of tiling: enumerates the regions of a schedule that could be tiled, and estimates
// each one's peak memory and time without building it. ParetoFrontier (pareto.h) combines them.
#ifndef MEMFIT_PLANNER_TILING_COSTS_H_
#define MEMFIT_PLANNER_TILING_COSTS_H_

#include <cstdint>
#include <vector>

#include "memfit/planner/buffers/buffer_assignment.h"
#include "memfit/planner/schedule/fold.h"
#include "memfit/planner/tiling/propagation.h"

namespace memfit {

// One way to run some consecutive groups, with its estimated cost.
struct RegionOption {
  TiledRegion region;  // If `tile_rows` is 0, a single group that is not tiled.
  int64_t peak = 0;    // The most live arena bytes while the region runs.
  double nanoseconds = 0;
  // The number of groups that it unrolls into, not counting each tile's usual few slices and
  // copies.
  int64_t groups = 1;
  // Whether its tiles are single rows with no halo, which can be tiled again along another axis.
  bool can_nest = false;
};

// Returns an option for each group untiled and, if `tiles`, for each tiled region whose peak is
// below that of its groups untiled. Each comes with its fastest kernels, and again with its
// smallest workspaces if that lowers its peak. The options are sorted by their last group.
//
// `assignment` is the buffer assignment of `schedule`. The work is bounded: the larger the graph,
// the shorter the regions that are tried.
std::vector<RegionOption> EnumerateRegionOptions(const Schedule& schedule,
                                                 const BufferAssignment& assignment,
                                                 const Folding& folding, KernelCache& kernel_cache,
                                                 bool tiles);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TILING_COSTS_H_
