// A branch-and-bound search over the vertical order of pairs of segments. It is complete for every
// problem, even one with raised segments, for which search.h is not. It is quick only for small
// problems.
//
// It keeps the lowest offsets that satisfy the constraints so far. While two segments overlap, it
// branches on which of them goes below the other, and lifts the items that then have to move. A
// node costs the square of the number of segments.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_PAIR_SEARCH_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_PAIR_SEARCH_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/internal/work_limit.h"

namespace memfit::packing {

class PairSearch {
 public:
  // `problem` must outlive it.
  PairSearch(const Problem& problem, int64_t capacity);

  // Searches until the work limit is reached. It never returns kAbandoned.
  Outcome Continue(WorkLimit& work_limit);

  int64_t capacity() const { return capacity_; }

  // The packing, once Continue has returned kFound.
  const Offsets& offsets() const { return offsets_; }

 private:
  // Requires that the offset of `above` is at least `distance` more than that of `below`.
  struct Constraint {
    int32_t below;
    int32_t above;
    int64_t distance;
  };

  struct Decision {
    Constraint constraint;
    std::optional<Constraint> alternative;
    Offsets before;
  };

  std::optional<Decision> FindLowestClash(WorkLimit& work_limit) const;
  void Decide(Decision decision);
  bool Enforce(const Constraint& constraint);
  void Backtrack();

  const Problem& problem_;
  int64_t capacity_;
  Offsets offsets_;
  std::vector<Decision> decisions_;
  std::deque<int32_t> lifted_;  // Moved items, whose constraints must be enforced again.
  bool consistent_ = true;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_PAIR_SEARCH_H_
