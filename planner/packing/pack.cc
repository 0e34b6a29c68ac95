#include "memfit/planner/packing/pack.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <queue>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/planner/packing/bounds.h"
#include "memfit/planner/packing/first_fit.h"
#include "memfit/planner/packing/parts.h"
#include "memfit/planner/packing/portfolio.h"
#include "memfit/planner/packing/problem.h"
#include "memfit/planner/packing/strategy.h"

namespace memfit {
namespace packing {
namespace {

// The work at an effort of 1. Giving up on a capacity is a failure, and so comes later.
constexpr int64_t kDefaultWork = 2'500'000'000;
constexpr int64_t kPatienceWithoutFit = 5;

// Keeps the counts of items, pieces and tree nodes within 32 bits.
constexpr int64_t kMaxPieces = int64_t{1} << 28;

// Packs the parts of a problem, always working on the one that is highest.
class Packer {
 public:
  Packer(const Problem& problem, int64_t lower_bound, const PackOptions& options,
         absl::FunctionRef<bool()> interrupted)
      : problem_(problem), options_(options), interrupted_(interrupted) {
    whole_.lower_bound = lower_bound;
    whole_.capacity = options.capacity.value_or(kTooHigh);
    whole_.enough = options.minimize ? 0 : options.capacity.value_or(0);
  }

  Standing Run(const Offsets& hints) && {
    const Offsets hinted = FollowHints(hints);
    Division division = Divide(problem_, /*peel=*/hinted.empty());
    whole_.offsets = std::move(division.offsets);
    whole_.lower_bound = std::max(whole_.lower_bound, problem_.Height(whole_.offsets));
    for (Part& part : division.parts) Open(std::move(part), hinted);
    while (!unfinished_.empty() && ImproveHighest()) {
    }
    whole_.height = problem_.Height(whole_.offsets);
    return std::move(whole_);
  }

 private:
  // A part that was too high after its first pass.
  struct Job {
    Part part;
    Problem problem;
    Standing standing;  // Above the part's base.
    std::optional<Portfolio> portfolio;

    int64_t top() const { return Above(part.base, standing.height); }
  };

  // A packing with as many items at their hints as can be; empty without hints.
  Offsets FollowHints(const Offsets& hints) {
    if (std::ranges::none_of(hints, [](int64_t hint) { return hint >= 0; })) return {};
    if (!Occupancy::CanHoldPins(problem_)) return {};
    std::vector<int64_t> sizes;
    for (const Item& item : problem_.items()) sizes.push_back(item.size);
    FirstFit fit(problem_);
    fit.Start(sizes, hints);
    Budget budget(std::max(Allowance(kTooHigh), kDefaultWork), interrupted_);
    return fit.Continue(budget) ? fit.offsets() : Offsets();
  }

  void Open(Part part, const Offsets& hinted) {
    Problem problem(problem_, part.items);
    auto job = std::make_unique<Job>(Job{std::move(part), std::move(problem)});
    Standing& standing = Aim(*job);
    if (!hinted.empty()) {
      Offsets own;
      for (const int32_t item : job->part.items) own.push_back(hinted[item]);
      standing.Offer(job->problem, own);
    }
    if (standing.height > standing.goal() || standing.offsets.empty()) {
      Budget budget(0, interrupted_);
      MakeSkylineStrategy(job->problem, 0)->Advance(standing, budget);
      work_ += budget.spent();
    }
    Record(*job);
    if (standing.settled()) return;
    unfinished_.emplace(job->top(), jobs_.size());
    jobs_.push_back(std::move(job));
  }

  // Runs a round, and says whether there may be a point in another.
  bool ImproveHighest() {
    const auto [height, index] = unfinished_.top();
    Job& job = *jobs_[index];
    if (options_.progress) options_.progress({whole_.lower_bound, height});
    if (Aim(job).settled() || interrupted_() || work_ >= Allowance(height)) return false;
    if (!job.portfolio) job.portfolio.emplace(job.problem);
    work_ += job.portfolio->RunRound(job.standing, Allowance(height) - work_, options_.threads,
                                     interrupted_);
    if (job.top() < height) Record(job);
    whole_.lower_bound =
        std::max(whole_.lower_bound, Above(job.part.base, job.standing.lower_bound));
    unfinished_.pop();
    if (job.standing.settled()) {
      jobs_[index].reset();
    } else {
      unfinished_.emplace(job.top(), index);
    }
    return true;
  }

  // No part has to be lower than what another is known to need.
  Standing& Aim(Job& job) const {
    job.standing.lower_bound = whole_.lower_bound - job.part.base;
    job.standing.enough = whole_.enough - job.part.base;
    job.standing.capacity = whole_.capacity - job.part.base;
    return job.standing;
  }

  void Record(const Job& job) {
    for (size_t i = 0; i < job.part.items.size(); ++i) {
      whole_.offsets[job.part.items[i]] = Above(job.part.base, job.standing.offsets[i]);
    }
  }

  // All the work that may be done while the packing has this height.
  int64_t Allowance(int64_t height) const {
    constexpr double kEndless = 1e18;
    const int64_t work = kDefaultWork * (height > whole_.capacity ? kPatienceWithoutFit : 1);
    return options_.timeout ? kEndless : std::min(options_.effort * work, kEndless);
  }

  const Problem& problem_;
  const PackOptions& options_;
  absl::FunctionRef<bool()> interrupted_;
  Standing whole_;
  std::vector<std::unique_ptr<Job>> jobs_;
  std::priority_queue<std::pair<int64_t, size_t>> unfinished_;  // The top and the index of a job.
  int64_t work_ = 0;
};

absl::Status CheckInput(std::span<const Buffer> buffers, const PackOptions& options) {
  if (options.capacity.value_or(0) < 0)
    return Invalid("the capacity ", *options.capacity, " is negative");
  if (!(options.effort >= 0)) return Invalid("the effort must be 0 or more, not ", options.effort);
  if (options.threads < 1) return Invalid("there must be a thread at least, not ", options.threads);
  int64_t pieces = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    MEMFIT_RETURN_IF_ERROR(At(CheckBuffer(buffers[i]), "buffer ", i));
    pieces += 1 + 2 * buffers[i].gaps.size();
  }
  if (pieces > kMaxPieces) {
    return Invalid("the buffers and twice their gaps number ", pieces, "; the limit is ",
                   kMaxPieces);
  }
  return absl::OkStatus();
}

PackStatus StatusOf(const Packing& packing, int64_t capacity) {
  if (packing.lower_bound > capacity) return PackStatus::kInfeasible;
  if (packing.height > capacity) return PackStatus::kUnknown;
  return packing.height == packing.lower_bound ? PackStatus::kOptimal : PackStatus::kFeasible;
}

// Every buffer as low as it could be if it were alone, which is final for those that hold nothing.
Packing PlaceAlone(std::span<const Buffer> buffers) {
  Packing packing;
  packing.offsets.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    packing.offsets.push_back(buffer.offset.value_or(0));
    packing.height = std::max(packing.height, packing.offsets.back() + buffer.size);
  }
  return packing;
}

// Why `capacity` is too small, if the load or a single buffer shows it.
std::optional<PackConflict> ExplainOverflow(std::span<const Buffer> buffers, const LoadBound& load,
                                            int64_t capacity) {
  if (load.bytes > capacity) return ExplainLoad(buffers, load);
  for (size_t i = 0; i < buffers.size(); ++i) {
    const int64_t top = buffers[i].offset.value_or(0) + buffers[i].size;
    if (top > capacity) return PackConflict{PackConflict::Kind::kLoad, buffers[i].lower, top, {i}};
  }
  return std::nullopt;
}

absl::StatusOr<Packing> PackChecked(std::span<const Buffer> buffers, const PackOptions& options,
                                    absl::FunctionRef<bool()> interrupted) {
  const Problem problem(buffers);
  const LoadBound load = FindLoadBound(buffers, problem);
  Packing packing = PlaceAlone(buffers);
  packing.max_load = load.max_load;
  packing.lower_bound = std::max(load.bytes, packing.height);
  packing.conflict = FindPinClash(buffers);
  if (packing.conflict) {
    packing.status = PackStatus::kInfeasible;
    packing.offsets.clear();
    packing.height = 0;
    return packing;
  }
  if (load.bytes == kTooHigh) {
    return Invalid("the sizes of the buffers that are live at time ", load.time,
                   " overflow 64 bits");
  }

  Offsets hints;
  for (const Item& item : problem.items()) {
    // The item's own alignment may be left to the problem's unit, which a hint does not know.
    const Buffer& buffer = buffers[item.buffer];
    hints.push_back(buffer.hint && *buffer.hint % buffer.alignment == 0 ? *buffer.hint : -1);
  }
  const Standing best = Packer(problem, packing.lower_bound, options, interrupted).Run(hints);
  if (best.height == kTooHigh) return Invalid("every packing that was found overflows 64 bits");
  for (int32_t i = 0; i < problem.item_count(); ++i) {
    packing.offsets[problem.item(i).buffer] = best.offsets[i];
  }
  packing.height = std::max(packing.height, best.height);
  packing.lower_bound = best.lower_bound;
  packing.status = StatusOf(packing, best.capacity);
  if (packing.status == PackStatus::kInfeasible) {
    packing.conflict = ExplainOverflow(buffers, load, best.capacity);
  }
  return packing;
}

}  // namespace
}  // namespace packing

std::string_view PackStatusName(PackStatus status) {
  constexpr std::string_view kNames[] = {"optimal", "feasible", "infeasible", "unknown"};
  return kNames[static_cast<int>(status)];
}

absl::StatusOr<Packing> Pack(std::span<const Buffer> buffers, const PackOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  MEMFIT_RETURN_IF_ERROR(packing::CheckInput(buffers, options));
  return packing::PackChecked(buffers, options, [&] {
    return options.stop.stop_requested() ||
           (options.timeout &&
            absl::FromChrono(std::chrono::steady_clock::now() - start) >= *options.timeout);
  });
}

}  // namespace memfit
