// The strategies of strategy.h that run an exhaustive search (search.h or pair_search.h). Unlike
// the heuristics, a search can prove a lower bound as well as find a packing.
#include <optional>
#include <vector>

#include "memfit/planner/packing/internal/rng.h"
#include "memfit/planner/packing/strategies/pair_search.h"
#include "memfit/planner/packing/strategies/priority.h"
#include "memfit/planner/packing/strategies/search.h"
#include "memfit/planner/packing/strategies/strategy.h"

namespace memfit::packing {
namespace {

class SearchStrategy : public Strategy {
 public:
  struct Style {
    int64_t target_eighths;    // The target height, in eighths of the way from the ceiling down to
                               // the goal.
    int64_t restart_failures;  // The failures allowed in the shortest run between restarts.
    bool past_goal = false;    // Aims at the lower bound even if a higher packing would do.
  };

  SearchStrategy(const Problem& problem, Style style, uint64_t seed)
      : problem_(problem),
        style_(style),
        rng_(seed),
        search_(problem),
        even_(TightnessWeights(problem, 0)),
        tight_(TightnessWeights(problem, 5)) {}

  void Advance(SolverState& state, WorkLimit& work_limit) override {
    if (!running_ || target_ > state.ceiling() || target_ < Goal(state)) Restart(state, work_limit);
    const Outcome outcome = search_.Continue(work_limit);
    running_ = outcome == Outcome::kPaused;
    if (outcome == Outcome::kFound) state.Offer(problem_, search_.offsets());
    if (outcome == Outcome::kExhausted && !problem_.has_raised_segments()) {
      state.RecordInfeasible(problem_, target_);
    }
  }

 private:
  int64_t Goal(const SolverState& state) const {
    return style_.past_goal ? state.lower_bound : state.goal();
  }

  void Restart(const SolverState& state, WorkLimit& work_limit) {
    const int64_t range = state.ceiling() - Goal(state);
    const int64_t target = Goal(state) + range / 8 * (8 - style_.target_eighths) +
                           (style_.target_eighths == 0 ? range % 8 : 0);
    if (std::exchange(target_, target) != target) runs_ = 0;
    search_.Start(target, NextPriorities(), style_.restart_failures * Luby(++runs_));
    work_limit.Spend(20 * problem_.item_count());
  }

  std::vector<int64_t> NextPriorities() {
    constexpr int64_t kSizeExponents[] = {1, 1, 32, 64};
    constexpr int64_t kAlignmentExponents[] = {8, 32, 64, 128};
    const PriorityFormula formula = {.size = kSizeExponents[rng_.Below(4)],
                                     .alignment = kAlignmentExponents[rng_.Below(4)],
                                     .noise = 16};
    switch (rng_.Below(3)) {
      case 0:
        return Priorities(problem_, even_, formula, rng_);
      case 1:
        return Priorities(problem_, tight_, formula, rng_);
      default:
        return Priorities(problem_, FailureWeights(), formula, rng_);
    }
  }

  Weights FailureWeights() const {
    Weights weights(search_.failures().begin(), search_.failures().end());
    int64_t total = 0;
    for (const int64_t weight : weights) total += weight;
    for (int64_t& weight : weights) weight += 1 + total / 4 / problem_.section_count();
    return weights;
  }

  const Problem& problem_;
  const Style style_;
  Rng rng_;
  Search search_;
  const Weights even_;
  const Weights tight_;
  int64_t target_ = -1;
  int64_t runs_ = 0;  // The runs started at this target.
  bool running_ = false;
};

class GaplessStrategy : public Strategy {
 public:
  GaplessStrategy(const Problem& problem, int variant)
      : problem_(problem),
        gapless_(problem.WithoutGaps()),
        search_(MakeSearchStrategy(gapless_, variant)),
        lower_bound_(std::ranges::max(gapless_.live_bytes()) - gapless_.unit() + 1) {}

  void Advance(SolverState& state, WorkLimit& work_limit) override {
    SolverState own = state;
    own.lower_bound = std::max(own.lower_bound, lower_bound_);
    if (own.done()) return work_limit.Yield();
    search_->Advance(own, work_limit);
    lower_bound_ = own.lower_bound;
    state.Offer(problem_, own.offsets);
  }

 private:
  const Problem& problem_;
  const Problem gapless_;
  const std::unique_ptr<Strategy> search_;
  int64_t lower_bound_;  // The lower bound of `gapless_`, which may not hold for `problem_`.
};

class PairStrategy : public Strategy {
 public:
  explicit PairStrategy(const Problem& problem) : problem_(problem) {}

  void Advance(SolverState& state, WorkLimit& work_limit) override {
    if (!search_ || search_->capacity() != state.ceiling()) {
      search_.emplace(problem_, state.ceiling());
    }
    const Outcome outcome = search_->Continue(work_limit);
    if (outcome == Outcome::kFound) state.Offer(problem_, search_->offsets());
    if (outcome == Outcome::kExhausted) state.RecordInfeasible(problem_, search_->capacity());
  }

 private:
  const Problem& problem_;
  std::optional<PairSearch> search_;
};

}  // namespace

std::unique_ptr<Strategy> MakeSearchStrategy(const Problem& problem, int variant) {
  // A low target prunes the most, even where a higher packing would do. A target at the ceiling,
  // with few restarts, is what proves the best packing optimal.
  constexpr SearchStrategy::Style kStyles[kSearchStyles] = {{8, 100},      {2, 100}, {4, 100},
                                                            {8, 30, true}, {1, 100}, {0, 1000}};
  return std::make_unique<SearchStrategy>(problem, kStyles[variant % kSearchStyles], variant);
}

std::unique_ptr<Strategy> MakeGaplessStrategy(const Problem& problem, int variant) {
  return std::make_unique<GaplessStrategy>(problem, variant);
}

std::unique_ptr<Strategy> MakePairStrategy(const Problem& problem, int /*variant*/) {
  return std::make_unique<PairStrategy>(problem);
}

}  // namespace memfit::packing
