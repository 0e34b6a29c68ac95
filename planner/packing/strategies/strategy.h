// The interface between the portfolio and the packing algorithms. A strategy drives one algorithm,
// a slice of work at a time, towards a lower packing or a higher lower bound.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_STRATEGY_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_STRATEGY_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/internal/work_limit.h"

namespace memfit::packing {

// The best packing and lower bound found for a problem so far, and the heights that are wanted.
struct SolverState {
  Offsets offsets;  // The lowest packing so far.
  int64_t height = kInfinity;
  int64_t lower_bound = 0;
  int64_t good_enough = 0;       // A packing this low ends the work.
  int64_t capacity = kInfinity;  // A packing above this height is of no use.

  // The heights that are still worth searching for run from goal() to ceiling(), inclusive. The
  // problem is done when there are none.
  int64_t goal() const { return std::max(good_enough, lower_bound); }
  int64_t ceiling() const { return std::min(capacity, height - 1); }
  bool done() const { return goal() > ceiling(); }

  // Keeps `packing`, which must be valid, if it is the lowest so far. Returns its height.
  int64_t Offer(const Problem& problem, const Offsets& packing) {
    const int64_t its_height = problem.Height(packing);
    if (its_height < height || offsets.empty()) {
      offsets = packing;
      height = its_height;
    }
    return its_height;
  }

  // Raises the lower bound, given a proof that no packing has a height of `limit` or less.
  void RecordInfeasible(const Problem& problem, int64_t limit) {
    lower_bound = std::max(lower_bound, problem.NextHeight(limit));
  }
};

// A resumable packing algorithm. Its problem must outlive it. It is deterministic: what it does
// depends only on the arguments of this call and of earlier ones.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Does some work, charges it to `work_limit`, and records any progress in `state`. On entry,
  // `state` is not done and some work is still allowed.
  virtual void Advance(SolverState& state, WorkLimit& work_limit) = 0;
};

// Term `index` of 1, 1, 2, 1, 1, 2, 4, ..., from 1: the restart schedule of Luby, Sinclair and
// Zuckerman, which is within a logarithm of the best for any distribution of run times.
constexpr int64_t Luby(uint64_t index) {
  while (!std::has_single_bit(index + 1)) index -= std::bit_floor(index) - 1;
  return (index + 1) / 2;
}

// Repeats skyline passes (skyline.h), learning which sections overflow. Each Advance is a whole
// pass. The first pass of variant 0 is the best single guess.
std::unique_ptr<Strategy> MakeSkylineStrategy(const Problem& problem, int variant);

// Repeats first-fit passes (first_fit.h): in the classic greedy orders, in learnt orders, and in
// the order of the best packing's offsets.
std::unique_ptr<Strategy> MakeFitStrategy(const Problem& problem, int variant);

// Runs the complete search (search.h) with restarts. The variants aim at different heights, and
// restart at different rates. Variants that are kSearchStyles apart differ only in their random
// seed. Variant 0 aims at SolverState::goal().
inline constexpr int kSearchStyles = 6;
std::unique_ptr<Strategy> MakeSearchStrategy(const Problem& problem, int variant);

// Runs the complete search on Problem::WithoutGaps(), where it prunes far better. It never raises
// the lower bound, since a failure there proves nothing about the real problem.
std::unique_ptr<Strategy> MakeGaplessStrategy(const Problem& problem, int variant);

// Large neighbourhood search: repacks the items of one interval of time, and keeps the rest.
std::unique_ptr<Strategy> MakeRepairStrategy(const Problem& problem, int variant);

// Runs PairSearch (pair_search.h) for any packing that is lower than the best so far.
std::unique_ptr<Strategy> MakePairStrategy(const Problem& problem, int variant);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_STRATEGY_H_
