// A search that is complete for every problem, windows included, but only quick for small ones.
//
// It keeps the lowest offsets that obey the decisions so far. While two pieces clash, it decides
// which of them goes below the other, and lifts whatever has to move. A node costs the square of
// the number of pieces.
#ifndef MEMFIT_PLANNER_PACKING_PAIR_SEARCH_H_
#define MEMFIT_PLANNER_PACKING_PAIR_SEARCH_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "memfit/planner/packing/budget.h"
#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

class PairSearch {
 public:
  // `problem` must outlive it.
  PairSearch(const Problem& problem, int64_t capacity);

  // Never abandons.
  Outcome Continue(Budget& budget);

  int64_t capacity() const { return capacity_; }

  // After kFound.
  const Offsets& offsets() const { return offsets_; }

 private:
  // The offset of `above` is at least `distance` more than that of `below`.
  struct Rule {
    int32_t below;
    int32_t above;
    int64_t distance;
  };

  struct Decision {
    Rule rule;
    std::optional<Rule> alternative;
    Offsets before;
  };

  std::optional<Decision> FindLowestClash(Budget& budget) const;
  void Decide(Decision decision);
  bool Enforce(const Rule& rule);
  void Backtrack();

  const Problem& problem_;
  int64_t capacity_;
  Offsets offsets_;
  std::vector<Decision> decisions_;
  std::deque<int32_t> lifted_;  // Items whose rules have to be enforced again.
  bool consistent_ = true;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_PAIR_SEARCH_H_
