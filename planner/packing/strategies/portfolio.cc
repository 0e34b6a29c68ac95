#include "memfit/planner/packing/strategies/portfolio.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "memfit/planner/packing/internal/occupancy.h"

namespace memfit::packing {
namespace {

// Slices start short, for the easy problems, and grow to make the most of threads and caches.
constexpr int64_t kFirstSlice = 100'000;
constexpr int64_t kLongSlice = 5'000'000;
constexpr int64_t kSliceForEachItem = 150;  // Enough for most of a greedy pass.

// Search keeps a record for each pair of items that are live together, and a node costs a pass over
// the items. Up to the kFew limits it is the best strategy. Past the kMaxSearch limits it cannot
// finish even one descent.
constexpr int64_t kFewItems = 2'000;
constexpr int64_t kMaxSearchItems = 10'000;
constexpr int64_t kFewPairs = 300'000;
constexpr int64_t kMaxSearchPairs = 2'000'000;
constexpr int64_t kMaxPairSearchItems = 200;
// Repair helps if the problem is larger than one of its neighbourhoods, and few items are live
// together.
constexpr int64_t kMinRepairItems = 400;
constexpr int64_t kFewLive = 100;
// Past this, more strategies would only share out a few passes, and cost memory.
constexpr int64_t kVeryManyItems = 250'000;

int64_t CountPairs(const Problem& problem) {
  const std::span<const Item> items = problem.items();
  int64_t pairs = 0;
  for (auto item = items.begin(); item != items.end(); ++item) {
    pairs += std::ranges::lower_bound(item, items.end(), item->end, {}, &Item::begin) - item - 1;
  }
  return pairs;
}

// Calls run(0), run(1) and so on, on up to `threads` threads.
void RunInParallel(size_t count, int threads, absl::FunctionRef<void(size_t)> run) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) run(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(threads, count)) {
    // Deferred only if no thread can be started, and by then the others have done all the work.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

Portfolio::Portfolio(const Problem& problem)
    : problem_(problem), slice_(std::max(kFirstSlice, kSliceForEachItem * problem.item_count())) {
  const auto add = [&](auto* make, int first, int count) {
    for (int variant = first; variant < first + count; ++variant)
      members_.push_back({make, variant});
  };
  const int64_t items = problem.item_count();
  const int64_t pairs = items <= kMaxSearchItems ? CountPairs(problem) : kInfinity;
  const bool small = items <= kFewItems && pairs <= kFewPairs;
  // Gaps and pins are what the skyline heuristic handles badly.
  const bool irregular = problem.has_gaps() || problem.has_pins();
  const bool thin = problem.total_length() <= kFewLive * problem.section_count();
  const int greedy = small || items > kVeryManyItems ? 1 : 4;
  add(MakeSkylineStrategy, 1, irregular ? 1 : greedy);
  if (Occupancy::CanHoldAll(problem)) add(MakeFitStrategy, 0, irregular ? greedy : 1);
  if (pairs <= kMaxSearchPairs) add(MakeSearchStrategy, 0, small ? kSearchStyles : 1);
  if (small && problem.has_gaps()) add(MakeGaplessStrategy, 0, 3);
  if (thin && items > kMinRepairItems) add(MakeRepairStrategy, 0, items > kVeryManyItems ? 1 : 3);
  if (problem.has_raised_segments() && items <= kMaxPairSearchItems) add(MakePairStrategy, 0, 1);
}

int64_t Portfolio::RunRound(SolverState& state, int64_t max_work, int threads,
                            absl::FunctionRef<bool()> interrupted) {
  const int64_t slice = std::min<int64_t>(slice_, CeilDiv(max_work, members_.size()));
  if (slice_ < kLongSlice) slice_ *= 2;
  std::vector<SolverState> results(members_.size());
  std::vector<int64_t> work(members_.size());
  std::vector<std::atomic<bool>> done(members_.size());
  RunInParallel(members_.size(), slice > kFirstSlice ? threads : 1, [&](size_t index) {
    const auto too_late = [&] {
      return std::any_of(done.begin(), done.begin() + index,
                         [](auto& flag) { return flag.load(); }) ||
             interrupted();
    };
    results[index] = state;
    work[index] = RunMember(members_[index], results[index], slice, too_late);
    done[index] = results[index].done();
  });
  int64_t total = 0;
  for (size_t index = 0; index < members_.size() && !state.done(); ++index) {
    total += work[index];
    state.lower_bound = std::max(state.lower_bound, results[index].lower_bound);
    if (results[index].height < state.height) state.Offer(problem_, results[index].offsets);
  }
  return total;
}

int64_t Portfolio::RunMember(Member& member, SolverState& state, int64_t slice,
                             absl::FunctionRef<bool()> interrupted) {
  WorkLimit work_limit(member.credit + slice, interrupted);
  while (!state.done() && work_limit.Remains()) {
    if (!member.strategy) member.strategy = member.make(problem_, member.variant);
    member.strategy->Advance(state, work_limit);
  }
  member.credit += slice - work_limit.spent();
  return work_limit.spent();
}

}  // namespace memfit::packing
