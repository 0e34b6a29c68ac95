// A strategy drives one algorithm towards a lower packing or a higher bound, a slice at a time.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGY_H_
#define MEMFIT_PLANNER_PACKING_STRATEGY_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "memfit/planner/packing/budget.h"
#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

// What is known of a problem, and what is wanted.
struct Standing {
  Offsets offsets;  // The lowest packing so far.
  int64_t height = kTooHigh;
  int64_t lower_bound = 0;
  int64_t enough = 0;           // A packing this low ends the work.
  int64_t capacity = kTooHigh;  // A higher one is of no use.

  // The heights that are worth looking for lie between these two.
  int64_t goal() const { return std::max(enough, lower_bound); }
  int64_t ceiling() const { return std::min(capacity, height - 1); }
  bool settled() const { return goal() > ceiling(); }

  // Keeps a valid packing if it is the lowest so far, and returns its height.
  int64_t Offer(const Problem& problem, const Offsets& packing) {
    const int64_t its_height = problem.Height(packing);
    if (its_height < height || offsets.empty()) {
      offsets = packing;
      height = its_height;
    }
    return its_height;
  }

  // Records a proof that nothing fits `limit`.
  void Refute(const Problem& problem, int64_t limit) {
    lower_bound = std::max(lower_bound, problem.NextHeight(limit));
  }
};

// It borrows its problem. What it does depends only on its arguments, now and earlier.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Does some work, and spends for it. `standing` is not settled, and some budget remains.
  virtual void Advance(Standing& standing, Budget& budget) = 0;
};

// Term `index` of 1, 1, 2, 1, 1, 2, 4, ..., from 1: the restart schedule of Luby, Sinclair and
// Zuckerman, which is within a logarithm of the best for any distribution of run times.
constexpr int64_t Luby(uint64_t index) {
  while (!std::has_single_bit(index + 1)) index -= std::bit_floor(index) - 1;
  return (index + 1) / 2;
}

// Skyline passes that learn which sections overflow. Each advance is a whole pass, and the first
// one of variant 0 is the best single guess.
std::unique_ptr<Strategy> MakeSkylineStrategy(const Problem& problem, int variant);

// First fit in the classic greedy orders and in learnt ones, and of the best packing again.
std::unique_ptr<Strategy> MakeFitStrategy(const Problem& problem, int variant);

// Search, with restarts. The variants aim at different heights, and restart at different rates.
// Those that are kSearchStyles apart differ only in their noise, and 0 aims at the goal.
inline constexpr int kSearchStyles = 6;
std::unique_ptr<Strategy> MakeSearchStrategy(const Problem& problem, int variant);

// Search with the gaps filled in, where it prunes far better. It proves nothing.
std::unique_ptr<Strategy> MakeSolidStrategy(const Problem& problem, int variant);

// Search in windows of time, with the rest of the packing kept.
std::unique_ptr<Strategy> MakeRepairStrategy(const Problem& problem, int variant);

// PairSearch, for anything lower than the best.
std::unique_ptr<Strategy> MakePairStrategy(const Problem& problem, int variant);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGY_H_
