// The trade-offs between memory and time that tiling and smaller workspaces offer for a schedule.
// They are estimates until they are materialised. The plan search (plan_search.h) chooses among
// them.
#ifndef MEMFIT_PLANNER_SEARCH_CANDIDATES_H_
#define MEMFIT_PLANNER_SEARCH_CANDIDATES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/buffers/buffer_assigner.h"
#include "memfit/planner/tiling/pareto.h"

namespace memfit {

// A schedule with its buffer assignment: a plan that lacks only waits and offsets.
struct Candidate {
  int64_t peak() const;  // The most bytes that are live in the arenas at one step.

  Schedule schedule;
  BufferAssignment assignment;
};

// A tiling of `base`, with its estimated peak and time.
struct Tradeoff {
  // Unrolls the tiles and assigns buffers, with `tiling.peak` as the limit for workspaces.
  absl::StatusOr<Candidate> Materialize(const BufferAssigner& assigner) const;

  std::shared_ptr<const Candidate> base;
  TilingChoice tiling;
};

// A Pareto frontier: each entry is slower than the one before, and has a lower peak.
using Tradeoffs = std::vector<Tradeoff>;

// Returns the index of the smallest trade-off that is at most `slowdown` times as slow as
// `untiled`, or 0 if there is none.
size_t SmallestWithinSlowdown(const Tradeoffs& tradeoffs, const Candidate& untiled,
                              double slowdown);

// Returns the frontier for `untiled`. If `tiles` is false, only the kernels' workspaces vary.
Tradeoffs TradeoffsOf(const std::shared_ptr<const Candidate>& untiled,
                      const BufferAssigner& assigner, bool tiles);

// If `seed` tiles some axis, such as the batch, down to single rows, merges into `tradeoffs` the
// tilings that split those tiles again along another axis.
absl::Status AddNested(const Tradeoff& seed, const BufferAssigner& assigner, Tradeoffs& tradeoffs);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_CANDIDATES_H_
