// Runs strategies side by side on one problem, in rounds.
//
// In a round each strategy gets the same standing and the same amount of work. Their results are
// merged in a fixed order, up to the first that settles the problem. So threads, which only decide
// who runs which strategy and when, cannot change the outcome.
#ifndef MEMFIT_PLANNER_PACKING_PORTFOLIO_H_
#define MEMFIT_PLANNER_PACKING_PORTFOLIO_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "memfit/planner/packing/problem.h"
#include "memfit/planner/packing/strategy.h"

namespace memfit::packing {

class Portfolio {
 public:
  // `problem` must outlive it.
  explicit Portfolio(const Problem& problem);

  // Improves `standing`, and returns the work done: at most about `max_work`, or a greedy pass for
  // each strategy. `interrupted` is called from every thread.
  int64_t RunRound(Standing& standing, int64_t max_work, int threads,
                   absl::FunctionRef<bool()> interrupted);

 private:
  struct Lane {
    std::unique_ptr<Strategy> (*make)(const Problem&, int variant);
    int variant;
    std::unique_ptr<Strategy> strategy;  // Made at its first turn.
    int64_t credit = 0;                  // Negative after a pass that overran its slice.
  };

  int64_t RunLane(Lane& lane, Standing& standing, int64_t slice,
                  absl::FunctionRef<bool()> interrupted);

  const Problem& problem_;
  std::vector<Lane> lanes_;
  int64_t slice_;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_PORTFOLIO_H_
