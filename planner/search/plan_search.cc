#include "memfit/planner/search/plan_search.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/planner/figures.h"

namespace memfit {
namespace {

// Under Goal::kMemory, the estimated time may be this many times that of the untiled schedule.
constexpr double kMemorySlowdown = 1.15;
// Under Goal::kSpeed, a tiling may be this much slower by the cost model, whose error is about as
// large. The allowance shrinks if it saves less than kLargeSaving of the memory.
constexpr double kNegligibleSlowdown = 0.012, kLargeSaving = 0.35;
// Goal::kMemory builds this many of the smallest trade-offs, since their sizes are only estimates.
constexpr size_t kTriedForMemory = 3;
// Goal::kSpeed tries this many limits on the peak before it lifts the limit altogether.
constexpr int kTriedForSpeed = 3;
// Each of the two searches for a budget stops once it has unrolled more than this many groups.
constexpr int64_t kMaxUnrolledGroups = 300'000;
constexpr size_t kStoragesNamed = 5;

// The state of one call of SearchPlans.
class PlanSearch {
 public:
  PlanSearch(Candidate untiled, const BufferAssigner& assigner, bool tiles,
             const PlanOptions& options, FinishPlan finish)
      : untiled_(std::make_shared<const Candidate>(std::move(untiled))),
        assigner_(assigner),
        options_(options),
        finish_(finish),
        single_level_(TradeoffsOf(untiled_, assigner, tiles)) {}

  absl::StatusOr<Plan> Run() && {
    MEMFIT_RETURN_IF_ERROR(AddNestedTilings(SmallestWithoutSlowdown(single_level_)));
    MEMFIT_RETURN_IF_ERROR(TryForSpeed(all_[SmallestWithoutSlowdown(all_)]));
    if (untiled_->peak() + output_bytes_ < best_bytes_)
      MEMFIT_RETURN_IF_ERROR(Try({untiled_, {.peak = BufferAssigner::kNoLimit}}));
    if (options_.goal == Goal::kMemory || !Fits()) {
      MEMFIT_RETURN_IF_ERROR(
          AddNestedTilings(SmallestWithinSlowdown(single_level_, *untiled_, kMemorySlowdown)));
      for_memory_ = all_;
    }
    if (options_.goal == Goal::kMemory) MEMFIT_RETURN_IF_ERROR(TryForMemory());
    if (!Fits()) MEMFIT_RETURN_IF_ERROR(TryForBudget());
    return compared_mode_ == options_.memory ? std::move(best_plan_)
                                             : finish_(std::move(candidate_), options_.memory);
  }

 private:
  bool Fits() const { return best_bytes_ <= options_.budget.value_or(best_bytes_); }

  // Returns the index of the smallest trade-off whose estimated slowdown is negligible.
  size_t SmallestWithoutSlowdown(const Tradeoffs& tradeoffs) const {
    const double bytes = untiled_->peak() + output_bytes_ + 1,
                 time = untiled_->assignment.nanoseconds();
    const auto is_fast_enough = [&](const TilingChoice& tiling) {
      const double worth =
          std::min((1 - (tiling.peak + output_bytes_) / bytes) / kLargeSaving, 1.0);
      return tiling.nanoseconds <= time * (1 + kNegligibleSlowdown * worth * worth);
    };
    size_t index = tradeoffs.size() - 1;
    while (index > 0 && !is_fast_enough(tradeoffs[index].tiling)) --index;
    return index;
  }

  // Adds to `all_` the trade-offs that tile `single_level_[seed]` again, once for each seed.
  absl::Status AddNestedTilings(size_t seed) {
    return seeds_.insert(seed).second ? AddNested(single_level_[seed], assigner_, all_)
                                      : absl::OkStatus();
  }

  // Builds `tradeoff` without losing time. If its peak was underestimated, kernels give up
  // workspace to keep to it and become slower than estimated. The limit on the peak is then raised.
  absl::Status TryForSpeed(Tradeoff tradeoff) {
    TilingChoice& tiling = tradeoff.tiling;
    for (int attempt = 1;; ++attempt) {
      MEMFIT_ASSIGN_OR_RETURN(Candidate candidate, tradeoff.Materialize(assigner_));
      const bool in_time =
          candidate.assignment.nanoseconds() <= tiling.nanoseconds * (1 + kNegligibleSlowdown / 2);
      if (in_time || tiling.peak == BufferAssigner::kNoLimit)
        return KeepIfSmallest(std::move(candidate));
      tiling.peak =
          attempt < kTriedForSpeed ? tiling.peak + tiling.peak / 8 : BufferAssigner::kNoLimit;
    }
  }

  absl::Status TryForMemory() {
    const size_t smallest = SmallestWithinSlowdown(for_memory_, *untiled_, kMemorySlowdown);
    for (size_t i = smallest + 1 - std::min(smallest + 1, kTriedForMemory); i <= smallest; ++i) {
      MEMFIT_RETURN_IF_ERROR(Try(for_memory_[i]));
    }
    return absl::OkStatus();
  }

  // Tries ever smaller trade-offs, starting at the fastest that might fit. If none does, it tries
  // those of Goal::kMemory, and then all from the smallest up. These last two stages do not depend
  // on the budget, so the least size that one search reports is found again when it is the budget.
  absl::Status TryForBudget() {
    MEMFIT_RETURN_IF_ERROR(AddNestedTilings(single_level_.size() - 1));
    const int64_t arena = *options_.budget - output_bytes_;
    // Estimates are more often too high than too low.
    const auto first = std::ranges::find_if(
        all_, [&](const Tradeoff& each) { return each.tiling.peak * 0.9 <= arena; });
    MEMFIT_RETURN_IF_ERROR(TryUntilOneFits(std::ranges::subrange(first, all_.end())));
    if (!Fits() && options_.goal != Goal::kMemory) MEMFIT_RETURN_IF_ERROR(TryForMemory());
    return TryUntilOneFits(all_ | std::views::reverse);
  }

  absl::Status TryUntilOneFits(const auto& tradeoffs) {
    int64_t work = 0;
    for (const Tradeoff& tradeoff : tradeoffs) {
      if (Fits() || work > kMaxUnrolledGroups) break;
      MEMFIT_RETURN_IF_ERROR(Try(tradeoff));
      work += tradeoff.tiling.groups;
    }
    return absl::OkStatus();
  }

  absl::Status Try(const Tradeoff& tradeoff) {
    MEMFIT_ASSIGN_OR_RETURN(Candidate candidate, tradeoff.Materialize(assigner_));
    return KeepIfSmallest(std::move(candidate));
  }

  // Packs `candidate`, and keeps the plan if it is smaller than the best so far.
  absl::Status KeepIfSmallest(Candidate candidate) {
    assigner_.ElideCopiesUnderPeak(candidate.assignment);
    if (candidate.peak() + (compared_mode_ == MemoryMode::kDynamic ? 0 : output_bytes_) >=
        best_bytes_)
      return absl::OkStatus();
    Candidate kept = compared_mode_ == options_.memory ? Candidate() : candidate;
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, finish_(std::move(candidate), compared_mode_));
    if (const int64_t bytes = FiguresOf(plan).working_bytes; bytes < best_bytes_) {
      best_bytes_ = bytes;
      best_plan_ = std::move(plan);
      candidate_ = std::move(kept);
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const Candidate> untiled_;
  const BufferAssigner& assigner_;
  const PlanOptions& options_;
  const FinishPlan finish_;
  const int64_t output_bytes_ = OutputBytes(untiled_->schedule.graph);
  // The memory mode in which candidates are compared. Without a budget, every mode gets the steps
  // that are best for an arena.
  const MemoryMode compared_mode_ = options_.budget || options_.memory == MemoryMode::kStatic
                                        ? options_.memory
                                        : MemoryMode::kAuto;

  // The trade-offs that tile each region along one axis at most.
  const Tradeoffs single_level_;
  // `all_` adds the nested tilings found so far. `for_memory_` is `all_` before the search for a
  // budget adds more.
  Tradeoffs all_ = single_level_, for_memory_;
  std::set<size_t> seeds_;

  // The smallest plan so far, and its working bytes.
  int64_t best_bytes_ = INT64_MAX;
  Plan best_plan_;
  Candidate candidate_;  // That plan's candidate, if it must be packed again for another mode.
};

}  // namespace

absl::StatusOr<Plan> SearchPlans(Candidate untiled, const BufferAssigner& assigner, bool tiles,
                                 const PlanOptions& options, FinishPlan finish) {
  return PlanSearch(std::move(untiled), assigner, tiles, options, finish).Run();
}

absl::Status OverBudget(const Plan& smallest) {
  std::vector<std::string> names;
  const std::vector<NamedStorage> storages = StoragesAtPeak(smallest);
  for (const auto& [name, bytes] : storages | std::views::take(kStoragesNamed)) {
    names.push_back(absl::StrCat(name, " (", FormatBytes(bytes), ")"));
  }
  if (storages.size() > names.size())
    names.push_back(absl::StrCat("and ", storages.size() - names.size(), " smaller"));
  const int64_t least = FiguresOf(smallest).working_bytes;
  return absl::OutOfRangeError(absl::StrCat(
      "no plan fits the budget of ", *smallest.budget, " bytes; the least that would do is ", least,
      " (", FormatBytes(least), "), at whose peak are ", absl::StrJoin(names, ", "),
      smallest.unplanned.empty() ? "" : "; the shapes that depend on data may need more"));
}

}  // namespace memfit
