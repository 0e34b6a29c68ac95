// First fit: puts the items, in a given order, each at the lowest offset where it fits.
//
// In order of size, this is the "greedy by size" rule of most memory planners. In order of the
// offsets of an existing packing whose gaps have no windows, it gives a packing that is no higher.
// Unlike the skyline heuristic, it places items in the gaps of others. Each item costs one query
// and one update of an Occupancy.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_FIRST_FIT_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_FIRST_FIT_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "memfit/planner/packing/internal/occupancy.h"
#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/internal/work_limit.h"

namespace memfit::packing {

class FirstFit {
 public:
  // `problem` must outlive it.
  explicit FirstFit(const Problem& problem) : problem_(problem), occupancy_(problem) {}

  // Begins a pass that places the items in descending order of `priority`. Before that, each item
  // whose entry in `hints` is not negative gets that offset, if it is aligned and free.
  void Start(std::span<const int64_t> priority, Offsets hints = {});

  // Continues the pass until the work limit is reached, and returns whether the pass is complete.
  bool Continue(WorkLimit& work_limit);

  const Offsets& offsets() const { return offsets_; }

 private:
  // One attempt to place an item: at its hint, or else at the lowest offset that is free.
  struct Attempt {
    int64_t rank;
    int32_t item;
    bool at_hint;
  };

  const Problem& problem_;
  Occupancy occupancy_;
  std::vector<Attempt> attempts_;  // The next one is last.
  Offsets hints_;
  Offsets offsets_;  // Negative until placed.
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_FIRST_FIT_H_
