// An algorithm portfolio: runs several strategies on one problem, in rounds, and keeps the best
// result. The problem's size and features decide which strategies take part.
//
// In a round, each strategy gets a copy of the same SolverState and the same amount of work, its
// slice. Their results are merged in a fixed order, up to the first that finishes the problem.
// Threads decide only when each strategy runs, so they cannot change the outcome.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_PORTFOLIO_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_PORTFOLIO_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/strategies/strategy.h"

namespace memfit::packing {

class Portfolio {
 public:
  // `problem` must outlive it.
  explicit Portfolio(const Problem& problem);

  // Runs one round to improve `state`, and returns the work done: at most about `max_work`, or a
  // greedy pass for each strategy. `interrupted` is called from every thread.
  int64_t RunRound(SolverState& state, int64_t max_work, int threads,
                   absl::FunctionRef<bool()> interrupted);

 private:
  struct Member {
    std::unique_ptr<Strategy> (*make)(const Problem&, int variant);
    int variant;
    std::unique_ptr<Strategy> strategy;  // Created when it first runs.
    // Work carried over to the next round. Negative after a pass that overran its slice.
    int64_t credit = 0;
  };

  int64_t RunMember(Member& member, SolverState& state, int64_t slice,
                    absl::FunctionRef<bool()> interrupted);

  const Problem& problem_;
  std::vector<Member> members_;
  int64_t slice_;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_PORTFOLIO_H_
