// The strategies that can prove things.
#include <optional>
#include <vector>

#include "memfit/planner/packing/noise.h"
#include "memfit/planner/packing/pair_search.h"
#include "memfit/planner/packing/search.h"
#include "memfit/planner/packing/strategy.h"
#include "memfit/planner/packing/urgency.h"

namespace memfit::packing {
namespace {

class SearchStrategy : public Strategy {
 public:
  struct Style {
    int64_t aim;             // In 8ths of the way from the ceiling down to the goal.
    int64_t patience;        // The failures in the shortest run.
    bool past_goal = false;  // Takes the lower bound for the goal.
  };

  SearchStrategy(const Problem& problem, Style style, uint64_t seed)
      : problem_(problem),
        style_(style),
        noise_(seed),
        search_(problem),
        even_(TightnessWeights(problem, 0)),
        tight_(TightnessWeights(problem, 5)) {}

  void Advance(Standing& standing, Budget& budget) override {
    if (!running_ || target_ > standing.ceiling() || target_ < Goal(standing))
      Restart(standing, budget);
    const Outcome outcome = search_.Continue(budget);
    running_ = outcome == Outcome::kPaused;
    if (outcome == Outcome::kFound) standing.Offer(problem_, search_.offsets());
    if (outcome == Outcome::kExhausted && !problem_.has_raised_pieces()) {
      standing.Refute(problem_, target_);
    }
  }

 private:
  int64_t Goal(const Standing& standing) const {
    return style_.past_goal ? standing.lower_bound : standing.goal();
  }

  void Restart(const Standing& standing, Budget& budget) {
    const int64_t gap = standing.ceiling() - Goal(standing);
    const int64_t target =
        Goal(standing) + gap / 8 * (8 - style_.aim) + (style_.aim == 0 ? gap % 8 : 0);
    if (std::exchange(target_, target) != target) runs_ = 0;
    search_.Start(target, NextUrgencies(), style_.patience * Luby(++runs_));
    budget.Spend(20 * problem_.item_count());
  }

  std::vector<int64_t> NextUrgencies() {
    constexpr int64_t kSizeExponents[] = {1, 1, 32, 64};
    constexpr int64_t kAlignmentExponents[] = {8, 32, 64, 128};
    const Taste taste = {.size = kSizeExponents[noise_.Below(4)],
                         .alignment = kAlignmentExponents[noise_.Below(4)],
                         .noise = 16};
    switch (noise_.Below(3)) {
      case 0:
        return Urgencies(problem_, even_, taste, noise_);
      case 1:
        return Urgencies(problem_, tight_, taste, noise_);
      default:
        return Urgencies(problem_, FailureWeights(), taste, noise_);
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
  Noise noise_;
  Search search_;
  const Weights even_;
  const Weights tight_;
  int64_t target_ = -1;
  int64_t runs_ = 0;  // At this target.
  bool running_ = false;
};

class SolidStrategy : public Strategy {
 public:
  SolidStrategy(const Problem& problem, int variant)
      : problem_(problem),
        solid_(problem.WithoutGaps()),
        search_(MakeSearchStrategy(solid_, variant)),
        lower_bound_(std::ranges::max(solid_.loads()) - solid_.unit() + 1) {}

  void Advance(Standing& standing, Budget& budget) override {
    Standing own = standing;
    own.lower_bound = std::max(own.lower_bound, lower_bound_);
    if (own.settled()) return budget.Forgo();
    search_->Advance(own, budget);
    lower_bound_ = own.lower_bound;
    standing.Offer(problem_, own.offsets);
  }

 private:
  const Problem& problem_;
  const Problem solid_;
  const std::unique_ptr<Strategy> search_;
  int64_t lower_bound_;  // Of the solid problem.
};

class PairStrategy : public Strategy {
 public:
  explicit PairStrategy(const Problem& problem) : problem_(problem) {}

  void Advance(Standing& standing, Budget& budget) override {
    if (!search_ || search_->capacity() != standing.ceiling()) {
      search_.emplace(problem_, standing.ceiling());
    }
    const Outcome outcome = search_->Continue(budget);
    if (outcome == Outcome::kFound) standing.Offer(problem_, search_->offsets());
    if (outcome == Outcome::kExhausted) standing.Refute(problem_, search_->capacity());
  }

 private:
  const Problem& problem_;
  std::optional<PairSearch> search_;
};

}  // namespace

std::unique_ptr<Strategy> MakeSearchStrategy(const Problem& problem, int variant) {
  // Aiming low prunes the most, even where a higher packing would do.
  // Aiming at the ceiling, patiently, proves the best optimal.
  constexpr SearchStrategy::Style kStyles[kSearchStyles] = {{8, 100},      {2, 100}, {4, 100},
                                                            {8, 30, true}, {1, 100}, {0, 1000}};
  return std::make_unique<SearchStrategy>(problem, kStyles[variant % kSearchStyles], variant);
}

std::unique_ptr<Strategy> MakeSolidStrategy(const Problem& problem, int variant) {
  return std::make_unique<SolidStrategy>(problem, variant);
}

std::unique_ptr<Strategy> MakePairStrategy(const Problem& problem, int /*variant*/) {
  return std::make_unique<PairStrategy>(problem);
}

}  // namespace memfit::packing
