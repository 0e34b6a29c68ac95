// Estimates the bytes and the time of each way to run a stretch of a draft.
#ifndef MEMFIT_PLANNER_TILE_COSTS_H_
#define MEMFIT_PLANNER_TILE_COSTS_H_

#include <cstdint>
#include <vector>

#include "memfit/planner/fold.h"
#include "memfit/planner/sketch.h"
#include "memfit/planner/tile/chain.h"

namespace memfit {

struct Way {
  Stretch stretch;   // With a step of 0, one group that runs whole.
  int64_t peak = 0;  // Of the arena, meanwhile.
  double nanoseconds = 0;
  int64_t groups = 1;  // That it is unrolled into, without the usual few slices and copies.
  bool nests =
      false;  // Whether its tiles are single rows with no halo, which another axis can cut.
};

// Each group whole, and the tiled stretches that need fewer bytes than their groups do whole; each
// with its fastest kernels and with its leanest. In order of their last group.
//
// `sketch` is the draft as it stands, placed and aliased. The work is bounded: in a large graph the
// stretches are shorter.
std::vector<Way> WaysToRun(const Draft& draft, const Sketch& sketch, const Folding& folding,
                           Chooser& chooser, bool tiles);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TILE_COSTS_H_
