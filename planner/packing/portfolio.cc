#include "memfit/planner/packing/portfolio.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "memfit/planner/packing/occupancy.h"

namespace memfit::packing {
namespace {

// Slices start short, for the easy problems, and grow to make the most of threads and caches.
constexpr int64_t kFirstSlice = 100'000;
constexpr int64_t kLongSlice = 5'000'000;
constexpr int64_t kSliceForEachItem = 150;  // Most of a greedy pass.

// A search keeps a record for each pair of items that share time, and a node costs a pass over the
// items. Up to the first limit it is the best strategy; past the second it cannot finish one dive.
constexpr int64_t kFewItems = 2'000;
constexpr int64_t kMaxSearchItems = 10'000;
constexpr int64_t kFewPairs = 300'000;
constexpr int64_t kMaxSearchPairs = 2'000'000;
constexpr int64_t kMaxPairSearchItems = 200;
// Windows help where there is room for several, each with few items live together.
constexpr int64_t kOneWindow = 400;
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
    for (int variant = first; variant < first + count; ++variant) lanes_.push_back({make, variant});
  };
  const int64_t items = problem.item_count();
  const int64_t pairs = items <= kMaxSearchItems ? CountPairs(problem) : kTooHigh;
  const bool small = items <= kFewItems && pairs <= kFewPairs;
  const bool irregular = problem.has_gaps() || problem.has_pins();  // Beyond the skyline.
  const bool thin = problem.total_length() <= kFewLive * problem.section_count();
  const int greedy = small || items > kVeryManyItems ? 1 : 4;
  add(MakeSkylineStrategy, 1, irregular ? 1 : greedy);
  if (Occupancy::CanHoldAll(problem)) add(MakeFitStrategy, 0, irregular ? greedy : 1);
  if (pairs <= kMaxSearchPairs) add(MakeSearchStrategy, 0, small ? kSearchStyles : 1);
  if (small && problem.has_gaps()) add(MakeSolidStrategy, 0, 3);
  if (thin && items > kOneWindow) add(MakeRepairStrategy, 0, items > kVeryManyItems ? 1 : 3);
  if (problem.has_raised_pieces() && items <= kMaxPairSearchItems) add(MakePairStrategy, 0, 1);
}

int64_t Portfolio::RunRound(Standing& standing, int64_t max_work, int threads,
                            absl::FunctionRef<bool()> interrupted) {
  const int64_t slice = std::min<int64_t>(slice_, CeilDiv(max_work, lanes_.size()));
  if (slice_ < kLongSlice) slice_ *= 2;
  std::vector<Standing> results(lanes_.size());
  std::vector<int64_t> work(lanes_.size());
  std::vector<std::atomic<bool>> settled(lanes_.size());
  RunInParallel(lanes_.size(), slice > kFirstSlice ? threads : 1, [&](size_t index) {
    const auto too_late = [&] {
      return std::any_of(settled.begin(), settled.begin() + index,
                         [](auto& flag) { return flag.load(); }) ||
             interrupted();
    };
    results[index] = standing;
    work[index] = RunLane(lanes_[index], results[index], slice, too_late);
    settled[index] = results[index].settled();
  });
  int64_t total = 0;
  for (size_t index = 0; index < lanes_.size() && !standing.settled(); ++index) {
    total += work[index];
    standing.lower_bound = std::max(standing.lower_bound, results[index].lower_bound);
    if (results[index].height < standing.height) standing.Offer(problem_, results[index].offsets);
  }
  return total;
}

int64_t Portfolio::RunLane(Lane& lane, Standing& standing, int64_t slice,
                           absl::FunctionRef<bool()> interrupted) {
  Budget budget(lane.credit + slice, interrupted);
  while (!standing.settled() && budget.Remains()) {
    if (!lane.strategy) lane.strategy = lane.make(problem_, lane.variant);
    lane.strategy->Advance(standing, budget);
  }
  lane.credit += slice - budget.spent();
  return budget.spent();
}

}  // namespace memfit::packing
