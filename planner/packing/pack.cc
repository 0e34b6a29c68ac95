#include "memfit/planner/packing/pack.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <queue>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/planner/packing/internal/bounds.h"
#include "memfit/planner/packing/internal/partition.h"
#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/strategies/first_fit.h"
#include "memfit/planner/packing/strategies/portfolio.h"
#include "memfit/planner/packing/strategies/strategy.h"

namespace memfit {
namespace packing {
namespace {

// The work, in the units of WorkLimit, at an effort of 1. Giving up before anything fits the
// capacity is a failure, so the limit is kPatienceWithoutFit times higher until something does.
constexpr int64_t kDefaultWork = 2'500'000'000;
constexpr int64_t kPatienceWithoutFit = 5;

// Keeps the counts of items, segments and tree nodes within 32 bits.
constexpr int64_t kMaxSegments = int64_t{1} << 28;

// Splits a problem into independent parts and gives each one a skyline pass. It then runs a
// Portfolio, a round at a time, on whichever part is highest, until that part cannot or need not
// get lower, or the work runs out.
class Packer {
 public:
  Packer(const Problem& problem, int64_t lower_bound, const PackOptions& options,
         absl::FunctionRef<bool()> interrupted)
      : problem_(problem), options_(options), interrupted_(interrupted) {
    whole_.lower_bound = lower_bound;
    whole_.capacity = options.capacity.value_or(kInfinity);
    whole_.good_enough = options.minimize ? 0 : options.capacity.value_or(0);
  }

  SolverState Run(const Offsets& hints) && {
    const Offsets hinted = FollowHints(hints);
    Partition partition = PartitionProblem(problem_, /*peel=*/hinted.empty());
    whole_.offsets = std::move(partition.offsets);
    whole_.lower_bound = std::max(whole_.lower_bound, problem_.Height(whole_.offsets));
    for (Part& part : partition.parts) StartPart(std::move(part), hinted);
    while (!unfinished_.empty() && ImproveHighest()) {
    }
    whole_.height = problem_.Height(whole_.offsets);
    return std::move(whole_);
  }

 private:
  // A part that was still too high after its first pass, with the state of its search.
  struct Job {
    Part part;
    Problem problem;
    SolverState state;  // Its offsets and heights are relative to the part's base.
    std::optional<Portfolio> portfolio;

    int64_t top() const { return SaturatingAdd(part.base, state.height); }
  };

  // Returns a first-fit packing that keeps each hint whose place is free. The result is empty if
  // there are no hints, if there are too many pins to index, or if the pass is cut short.
  Offsets FollowHints(const Offsets& hints) {
    if (std::ranges::none_of(hints, [](int64_t hint) { return hint >= 0; })) return {};
    if (!Occupancy::CanHoldPins(problem_)) return {};
    std::vector<int64_t> sizes;
    for (const Item& item : problem_.items()) sizes.push_back(item.size);
    FirstFit fit(problem_);
    fit.Start(sizes, hints);
    WorkLimit work_limit(std::max(MaxWork(kInfinity), kDefaultWork), interrupted_);
    return fit.Continue(work_limit) ? fit.offsets() : Offsets();
  }

  void StartPart(Part part, const Offsets& hinted) {
    Problem problem(problem_, part.items);
    auto job = std::make_unique<Job>(Job{std::move(part), std::move(problem)});
    SolverState& state = UpdateBounds(*job);
    if (!hinted.empty()) {
      Offsets own;
      for (const int32_t item : job->part.items) own.push_back(hinted[item]);
      state.Offer(job->problem, own);
    }
    if (state.height > state.goal() || state.offsets.empty()) {
      WorkLimit work_limit(0, interrupted_);
      MakeSkylineStrategy(job->problem, 0)->Advance(state, work_limit);
      work_ += work_limit.spent();
    }
    Record(*job);
    if (state.done()) return;
    unfinished_.emplace(job->top(), jobs_.size());
    jobs_.push_back(std::move(job));
  }

  // Runs one round on the highest part. Returns false if the search should end instead.
  bool ImproveHighest() {
    const auto [height, index] = unfinished_.top();
    Job& job = *jobs_[index];
    if (options_.progress) options_.progress({whole_.lower_bound, height});
    if (UpdateBounds(job).done() || interrupted_() || work_ >= MaxWork(height)) return false;
    if (!job.portfolio) job.portfolio.emplace(job.problem);
    work_ +=
        job.portfolio->RunRound(job.state, MaxWork(height) - work_, options_.threads, interrupted_);
    if (job.top() < height) Record(job);
    whole_.lower_bound =
        std::max(whole_.lower_bound, SaturatingAdd(job.part.base, job.state.lower_bound));
    unfinished_.pop();
    if (job.state.done()) {
      jobs_[index].reset();
    } else {
      unfinished_.emplace(job.top(), index);
    }
    return true;
  }

  // Gives a part the bounds of the whole problem, since no part has to be lower than another is
  // known to need.
  SolverState& UpdateBounds(Job& job) const {
    job.state.lower_bound = whole_.lower_bound - job.part.base;
    job.state.good_enough = whole_.good_enough - job.part.base;
    job.state.capacity = whole_.capacity - job.part.base;
    return job.state;
  }

  void Record(const Job& job) {
    for (size_t i = 0; i < job.part.items.size(); ++i) {
      whole_.offsets[job.part.items[i]] = SaturatingAdd(job.part.base, job.state.offsets[i]);
    }
  }

  // The limit on the total work while the best packing has this height.
  int64_t MaxWork(int64_t height) const {
    constexpr double kEndless = 1e18;
    const int64_t work = kDefaultWork * (height > whole_.capacity ? kPatienceWithoutFit : 1);
    return options_.timeout ? kEndless : std::min(options_.effort * work, kEndless);
  }

  const Problem& problem_;
  const PackOptions& options_;
  absl::FunctionRef<bool()> interrupted_;
  SolverState whole_;
  std::vector<std::unique_ptr<Job>> jobs_;
  std::priority_queue<std::pair<int64_t, size_t>> unfinished_;  // The top and the index of a job.
  int64_t work_ = 0;
};

absl::Status CheckInput(std::span<const Buffer> buffers, const PackOptions& options) {
  if (options.capacity.value_or(0) < 0)
    return Invalid("the capacity ", *options.capacity, " is negative");
  if (!(options.effort >= 0)) return Invalid("the effort must be 0 or more, not ", options.effort);
  if (options.threads < 1) return Invalid("there must be a thread at least, not ", options.threads);
  int64_t segments = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    MEMFIT_RETURN_IF_ERROR(At(CheckBuffer(buffers[i]), "buffer ", i));
    segments += 1 + 2 * buffers[i].gaps.size();
  }
  if (segments > kMaxSegments) {
    return Invalid("the buffers and twice their gaps number ", segments, "; the limit is ",
                   kMaxSegments);
  }
  return absl::OkStatus();
}

PackStatus StatusOf(const Packing& packing, int64_t capacity) {
  if (packing.lower_bound > capacity) return PackStatus::kInfeasible;
  if (packing.height > capacity) return PackStatus::kUnknown;
  return packing.height == packing.lower_bound ? PackStatus::kOptimal : PackStatus::kFeasible;
}

// Puts every buffer at its pin or at 0, ignoring the others. That is the final offset of a buffer
// that never occupies a byte.
Packing PlaceAlone(std::span<const Buffer> buffers) {
  Packing packing;
  packing.offsets.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    packing.offsets.push_back(buffer.offset.value_or(0));
    packing.height = std::max(packing.height, packing.offsets.back() + buffer.size);
  }
  return packing;
}

// Explains why `capacity` is too small, if the live bytes at one time or a single buffer exceed it.
std::optional<PackConflict> ExplainOverflow(std::span<const Buffer> buffers, const PeakBound& bound,
                                            int64_t capacity) {
  if (bound.bytes > capacity) return ExplainPeak(buffers, bound);
  for (size_t i = 0; i < buffers.size(); ++i) {
    const int64_t top = buffers[i].offset.value_or(0) + buffers[i].size;
    if (top > capacity) return PackConflict{PackConflict::Kind::kLoad, buffers[i].lower, top, {i}};
  }
  return std::nullopt;
}

absl::StatusOr<Packing> PackChecked(std::span<const Buffer> buffers, const PackOptions& options,
                                    absl::FunctionRef<bool()> interrupted) {
  const Problem problem(buffers);
  const PeakBound bound = FindPeakBound(buffers, problem);
  Packing packing = PlaceAlone(buffers);
  packing.max_load = bound.max_load;
  packing.lower_bound = std::max(bound.bytes, packing.height);
  packing.conflict = FindPinClash(buffers);
  if (packing.conflict) {
    packing.status = PackStatus::kInfeasible;
    packing.offsets.clear();
    packing.height = 0;
    return packing;
  }
  if (bound.bytes == kInfinity) {
    return Invalid("the sizes of the buffers that are live at time ", bound.time,
                   " overflow 64 bits");
  }

  Offsets hints;
  for (const Item& item : problem.items()) {
    // Drops misaligned hints. This uses the buffer's alignment, because Problem may have reduced
    // the item's to 1.
    const Buffer& buffer = buffers[item.buffer];
    hints.push_back(buffer.hint && *buffer.hint % buffer.alignment == 0 ? *buffer.hint : -1);
  }
  const SolverState best = Packer(problem, packing.lower_bound, options, interrupted).Run(hints);
  if (best.height == kInfinity) return Invalid("every packing that was found overflows 64 bits");
  for (int32_t i = 0; i < problem.item_count(); ++i) {
    packing.offsets[problem.item(i).buffer] = best.offsets[i];
  }
  packing.height = std::max(packing.height, best.height);
  packing.lower_bound = best.lower_bound;
  packing.status = StatusOf(packing, best.capacity);
  if (packing.status == PackStatus::kInfeasible) {
    packing.conflict = ExplainOverflow(buffers, bound, best.capacity);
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
