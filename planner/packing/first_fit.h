// First fit: puts the items, in a given order, each at the lowest offset where it fits.
//
// In order of size this is the greedy rule of most planners. In order of the offsets of a packing
// without windows, it gives one that is no higher. It uses gaps, and the holes between pins.
#ifndef MEMFIT_PLANNER_PACKING_FIRST_FIT_H_
#define MEMFIT_PLANNER_PACKING_FIRST_FIT_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "memfit/planner/packing/budget.h"
#include "memfit/planner/packing/occupancy.h"
#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

class FirstFit {
 public:
  // `problem` must outlive it.
  explicit FirstFit(const Problem& problem) : problem_(problem), occupancy_(problem) {}

  // Begins a pass in descending order of `urgency`. Before that, each item whose entry in `wishes`
  // is not negative gets that offset, if it is aligned and free.
  void Start(std::span<const int64_t> urgency, Offsets wishes = {});

  // Goes on with the pass, and says whether it is complete.
  bool Continue(Budget& budget);

  const Offsets& offsets() const { return offsets_; }

 private:
  struct Turn {
    int64_t rank;
    int32_t item;
    bool wish;
  };

  const Problem& problem_;
  Occupancy occupancy_;
  std::vector<Turn> turns_;  // The next one is last.
  Offsets wishes_;
  Offsets offsets_;  // Negative until placed.
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_FIRST_FIT_H_
