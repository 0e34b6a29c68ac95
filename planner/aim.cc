#include "memfit/planner/aim.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/planner/figures.h"

namespace memfit {
namespace {

// By the estimates, over the time of the draft that runs whole.
constexpr double kMemorySlowdown = 1.15;
// What counts as no time, where at least that share of the bytes is saved. It is within the
// estimates' error, which a small saving is not worth the risk of.
constexpr double kFreeTime = 0.012, kLargeSaving = 0.35;
// The goal of memory makes this many of the leanest ways, since their bytes are only estimates too.
constexpr size_t kTriedForMemory = 3;
constexpr int kTriedForSpeed = 3;  // Limits on the workspaces, before there is none.
// Groups that are unrolled in each of the two searches for a budget, beyond those of its first way.
constexpr int64_t kMostWork = 300'000;
constexpr size_t kHoldersNamed = 5;

class Aimer {
 public:
  Aimer(Settled whole, const Settler& settler, bool tiles, const PlanOptions& options,
        FinishPlan finish)
      : whole_(std::make_shared<const Settled>(std::move(whole))),
        settler_(settler),
        options_(options),
        finish_(finish),
        plain_(TradeoffsOf(whole_, settler, tiles)) {}

  absl::StatusOr<Plan> Run() && {
    MEMFIT_RETURN_IF_ERROR(Nest(LeanestForFree(plain_)));
    MEMFIT_RETURN_IF_ERROR(TryForSpeed(all_[LeanestForFree(all_)]));
    if (whole_->peak() + outputs_ < bytes_)
      MEMFIT_RETURN_IF_ERROR(Try({whole_, {.peak = Settler::kNoLimit}}));
    if (options_.goal == Goal::kMemory || !Fits()) {
      MEMFIT_RETURN_IF_ERROR(Nest(LeanestWithin(plain_, *whole_, kMemorySlowdown)));
      for_memory_ = all_;
    }
    if (options_.goal == Goal::kMemory) MEMFIT_RETURN_IF_ERROR(TryForMemory());
    if (!Fits()) MEMFIT_RETURN_IF_ERROR(TryForBudget());
    return judged_ == options_.memory ? std::move(plan_)
                                      : finish_(std::move(settled_), options_.memory);
  }

 private:
  bool Fits() const { return bytes_ <= options_.budget.value_or(bytes_); }

  size_t LeanestForFree(const Tradeoffs& tradeoffs) const {
    const double bytes = whole_->peak() + outputs_ + 1, time = whole_->sketch.nanoseconds();
    const auto is_free = [&](const Rung& rung) {
      const double worth = std::min((1 - (rung.peak + outputs_) / bytes) / kLargeSaving, 1.0);
      return rung.nanoseconds <= time * (1 + kFreeTime * worth * worth);
    };
    size_t index = tradeoffs.size() - 1;
    while (index > 0 && !is_free(tradeoffs[index].rung)) --index;
    return index;
  }

  absl::Status Nest(size_t seed) {
    return seeds_.insert(seed).second ? AddNested(plain_[seed], settler_, all_) : absl::OkStatus();
  }

  // Where its peak was estimated too low, kernels would give up workspace, and with it time that
  // the estimate counted on. They get more room instead.
  absl::Status TryForSpeed(Tradeoff tradeoff) {
    Rung& rung = tradeoff.rung;
    for (int attempt = 1;; ++attempt) {
      MEMFIT_ASSIGN_OR_RETURN(Settled settled, tradeoff.Realize(settler_));
      const bool in_time = settled.sketch.nanoseconds() <= rung.nanoseconds * (1 + kFreeTime / 2);
      if (in_time || rung.peak == Settler::kNoLimit) return Consider(std::move(settled));
      rung.peak = attempt < kTriedForSpeed ? rung.peak + rung.peak / 8 : Settler::kNoLimit;
    }
  }

  absl::Status TryForMemory() {
    const size_t leanest = LeanestWithin(for_memory_, *whole_, kMemorySlowdown);
    for (size_t i = leanest + 1 - std::min(leanest + 1, kTriedForMemory); i <= leanest; ++i) {
      MEMFIT_RETURN_IF_ERROR(Try(for_memory_[i]));
    }
    return absl::OkStatus();
  }

  // First down from the fastest that could fit. What is tried after that is the same for any
  // budget.
  absl::Status TryForBudget() {
    MEMFIT_RETURN_IF_ERROR(Nest(plain_.size() - 1));
    const int64_t arena = *options_.budget - outputs_;
    // Estimates are more often too high than too low.
    const auto first = std::ranges::find_if(
        all_, [&](const Tradeoff& each) { return each.rung.peak * 0.9 <= arena; });
    MEMFIT_RETURN_IF_ERROR(TryUntilOneFits(std::ranges::subrange(first, all_.end())));
    if (!Fits() && options_.goal != Goal::kMemory) MEMFIT_RETURN_IF_ERROR(TryForMemory());
    return TryUntilOneFits(all_ | std::views::reverse);
  }

  absl::Status TryUntilOneFits(const auto& tradeoffs) {
    int64_t work = 0;
    for (const Tradeoff& tradeoff : tradeoffs) {
      if (Fits() || work > kMostWork) break;
      MEMFIT_RETURN_IF_ERROR(Try(tradeoff));
      work += tradeoff.rung.groups;
    }
    return absl::OkStatus();
  }

  absl::Status Try(const Tradeoff& tradeoff) {
    MEMFIT_ASSIGN_OR_RETURN(Settled settled, tradeoff.Realize(settler_));
    return Consider(std::move(settled));
  }

  // Keeps it if it takes fewer bytes than all before.
  absl::Status Consider(Settled settled) {
    settler_.UseRoom(settled.sketch);
    if (settled.peak() + (judged_ == MemoryMode::kDynamic ? 0 : outputs_) >= bytes_)
      return absl::OkStatus();
    Settled kept = judged_ == options_.memory ? Settled() : settled;
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, finish_(std::move(settled), judged_));
    if (const int64_t bytes = FiguresOf(plan).working_bytes; bytes < bytes_) {
      bytes_ = bytes;
      plan_ = std::move(plan);
      settled_ = std::move(kept);
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const Settled> whole_;
  const Settler& settler_;
  const PlanOptions& options_;
  const FinishPlan finish_;
  const int64_t outputs_ = OutputBytes(whole_->draft.graph);
  // Without a budget, every mode gets the steps that are best for an arena.
  const MemoryMode judged_ = options_.budget || options_.memory == MemoryMode::kStatic
                                 ? options_.memory
                                 : MemoryMode::kAuto;

  const Tradeoffs plain_;
  Tradeoffs all_ = plain_, for_memory_;  // With those nested so far, and as that goal sees them.
  std::set<size_t> seeds_;

  // The leanest so far.
  int64_t bytes_ = INT64_MAX;
  Plan plan_;
  Settled settled_;  // If it is to be finished again, for another mode.
};

}  // namespace

absl::StatusOr<Plan> Aim(Settled whole, const Settler& settler, bool tiles,
                         const PlanOptions& options, FinishPlan finish) {
  return Aimer(std::move(whole), settler, tiles, options, finish).Run();
}

absl::Status OverBudget(const Plan& leanest) {
  std::vector<std::string> names;
  const std::vector<Holder> holders = HoldersOfPeak(leanest);
  for (const auto& [name, bytes] : holders | std::views::take(kHoldersNamed)) {
    names.push_back(absl::StrCat(name, " (", FormatBytes(bytes), ")"));
  }
  if (holders.size() > names.size())
    names.push_back(absl::StrCat("and ", holders.size() - names.size(), " smaller"));
  const int64_t least = FiguresOf(leanest).working_bytes;
  return absl::OutOfRangeError(absl::StrCat(
      "no plan fits the budget of ", *leanest.budget, " bytes; the least that would do is ", least,
      " (", FormatBytes(least), "), at whose peak are ", absl::StrJoin(names, ", ")));
}

}  // namespace memfit
