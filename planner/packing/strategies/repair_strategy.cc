// The repair strategy of strategy.h: a large neighbourhood search.
//
// A long problem can have many hard spots, and a search that restarts would have to be lucky in all
// of them at once. This strategy keeps a packing instead, and searches again only in a
// neighbourhood: an interval of time around the highest item. The items around that interval are
// pinned where they are.
#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/numeric/int128.h"
#include "memfit/planner/packing/internal/rng.h"
#include "memfit/planner/packing/strategies/strategy.h"

namespace memfit::packing {
namespace {

constexpr int64_t kMaxSubproblemItems = 1500;
constexpr int64_t kWorkForEachItem = 7'000;

// For each boundary between sections, how many items cross it.
std::vector<int32_t> CountCrossings(const Problem& problem) {
  std::vector<int32_t> crossings(problem.section_count() + 1);
  for (const Item& item : problem.items()) {
    ++crossings[item.begin + 1];
    --crossings[item.end];
  }
  std::partial_sum(crossings.begin(), crossings.end(), crossings.begin());
  return crossings;
}

class RepairStrategy : public Strategy {
 public:
  RepairStrategy(const Problem& problem, uint64_t seed)
      : problem_(problem), rng_(seed), crossings_(CountCrossings(problem)) {}

  void Advance(SolverState& state, WorkLimit& work_limit) override {
    if (!attempt_) {
      work_limit.Spend(8 * problem_.item_count());
      AdoptIfBetter(state);
      StartAttempt(state, work_limit);
      if (!attempt_) return;
    }
    const int64_t before = work_limit.spent();
    attempt_->search->Advance(attempt_->state, work_limit);
    attempt_->work_left -= work_limit.spent() - before;
    if (!attempt_->state.offsets.empty()) {
      for (size_t i = 0; i < attempt_->members.size(); ++i) {
        offsets_[attempt_->members[i]] = attempt_->state.offsets[i];
      }
      state.Offer(problem_, offsets_);
      attempts_ = 0;
    }
    if (attempt_->state.done() || attempt_->work_left <= 0) attempt_.reset();
  }

 private:
  struct Attempt {
    std::vector<int32_t> members;
    Problem subproblem;
    SolverState state;
    int64_t work_left;
    std::unique_ptr<Strategy> search;
  };

  // Switches to the portfolio's best packing if its items exceed the goal by less in total. A
  // packing with fewer spots left to repair is worth more than one that is a little lower.
  void AdoptIfBetter(const SolverState& state) {
    const auto excess = [&](const Offsets& offsets) {
      absl::int128 sum = 0;
      for (int32_t i = 0; i < problem_.item_count(); ++i) {
        sum += std::max(Top(offsets, i), state.goal());
      }
      return sum;
    };
    if (offsets_.empty() || excess(state.offsets) < excess(offsets_)) offsets_ = state.offsets;
  }

  int64_t Top(const Offsets& offsets, int32_t item) const {
    return SaturatingAdd(offsets[item], problem_.item(item).size);
  }

  // Finds the section boundary that the fewest items cross, between `from + reach / 2` and `from +
  // reach`.
  int32_t FindCut(int64_t from, int64_t reach) const {
    const auto at = [&](int64_t distance) {
      return crossings_.begin() + std::clamp<int64_t>(from + distance, 0, problem_.section_count());
    };
    const auto first = std::min(at(reach / 2), at(reach));
    const auto last = std::max(at(reach / 2), at(reach));
    return std::min_element(first, last + 1) - crossings_.begin();
  }

  int32_t FindHighest() const {
    int32_t highest = 0;
    for (int32_t i = 0; i < problem_.item_count(); ++i) {
      if (Top(offsets_, i) > Top(offsets_, highest)) highest = i;
    }
    return highest;
  }

  // Chooses the items to repack: those that are live in a random interval around `center`, and do
  // not reach far beyond it.
  std::vector<int32_t> ChooseFreeItems(const Item& center) {
    const int64_t reach = 4 << rng_.Below(attempts_ < 100 ? 7 : 9);
    const int32_t begin = FindCut(center.begin, -rng_.Below(reach));
    const int32_t end = FindCut(center.end, rng_.Below(reach));
    const int64_t margin = rng_.Below(4) == 0 ? 0 : end - begin;
    std::vector<int32_t> free;
    for (int32_t i = 0; i < problem_.item_count() && problem_.item(i).begin < end; ++i) {
      const Item& item = problem_.item(i);
      if (item.end > begin && item.begin >= begin - margin && item.end <= end + margin)
        free.push_back(i);
    }
    return free;
  }

  void StartAttempt(const SolverState& state, WorkLimit& work_limit) {
    const int32_t highest = FindHighest();
    constexpr int64_t kEighths[] = {0, 0, 4, 7};
    const int64_t range = std::min(Top(offsets_, highest) - 1, state.capacity) - state.goal();
    const int64_t target = state.goal() + range / 8 * kEighths[rng_.Below(4)];
    const std::vector<int32_t> free = ChooseFreeItems(problem_.item(highest));
    const int32_t begin = problem_.item(free.front()).begin;
    int32_t end = 0;
    for (const int32_t i : free) end = std::max(end, problem_.item(i).end);

    std::vector<int32_t> members;
    Offsets obstacles;
    for (int32_t i = 0; i < problem_.item_count() && problem_.item(i).begin < end; ++i) {
      if (problem_.item(i).end <= begin) continue;
      const bool is_free = std::ranges::binary_search(free, i);
      if (!is_free && offsets_[i] >= target) continue;
      members.push_back(i);
      obstacles.push_back(is_free ? -1 : offsets_[i]);
    }
    work_limit.Spend(300 * members.size());
    if (members.size() > kMaxSubproblemItems) return;
    Problem subproblem(problem_, members, obstacles);
    const int64_t work = kWorkForEachItem * subproblem.item_count() * Luby(1 + attempts_++ / 8);
    attempt_.emplace(Attempt{std::move(members),
                             std::move(subproblem),
                             {.good_enough = target, .capacity = target},
                             work});
    attempt_->search =
        MakeSearchStrategy(attempt_->subproblem, kSearchStyles * rng_.Below(1 << 20));
  }

  const Problem& problem_;
  Rng rng_;
  const std::vector<int32_t> crossings_;
  Offsets offsets_;
  std::optional<Attempt> attempt_;
  int64_t attempts_ = 0;  // The attempts since the last success.
};

}  // namespace

std::unique_ptr<Strategy> MakeRepairStrategy(const Problem& problem, int variant) {
  return std::make_unique<RepairStrategy>(problem, variant);
}

}  // namespace memfit::packing
