// Tests Pack and each of its complete searches against brute force.
#include "memfit/planner/packing/strategies/search.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/packing/internal/generate.h"
#include "memfit/planner/packing/pack.h"
#include "memfit/planner/packing/strategies/pair_search.h"
#include "memfit/planner/packing/strategies/priority.h"
#include "memfit/planner/packing/verify.h"

namespace memfit::packing {
namespace {

// Tries every offset of every buffer, on a grid with a bit for each byte at each time.
class BruteForce {
 public:
  explicit BruteForce(std::vector<Buffer> buffers) : buffers_(std::move(buffers)) {
    std::ranges::sort(buffers_, std::greater(), [](const Buffer& buffer) {
      return buffer.offset ? 1000 : buffer.size * (buffer.upper - buffer.lower);
    });
    for (const Buffer& buffer : buffers_) {
      Grid& shape = shapes_.emplace_back();
      for (int64_t t = buffer.lower; t < buffer.upper; ++t) shape.at[t] = Bits(0, buffer.size);
      for (const Gap& gap : buffer.gaps) {
        for (int64_t t = gap.lower; t < gap.upper; ++t)
          shape.at[t] = Bits(gap.window_lower, gap.window_upper);
      }
    }
  }

  bool Fits(int64_t capacity) const {
    CHECK_LT(capacity, 64);
    return Place(0, {}, capacity);
  }

 private:
  struct Grid {
    uint64_t at[kTinyTimes] = {};
  };

  static uint64_t Bits(int64_t from, int64_t to) {
    return (uint64_t{1} << to) - (uint64_t{1} << from);
  }

  bool Place(size_t index, const Grid& held, int64_t capacity) const {
    if (index == buffers_.size()) return true;
    const Buffer& buffer = buffers_[index];
    const uint64_t* shape = shapes_[index].at;
    const int64_t last = std::min(buffer.offset.value_or(capacity), capacity - buffer.size);
    for (int64_t offset = buffer.offset.value_or(0); offset <= last; offset += buffer.alignment) {
      Grid next = held;
      int64_t t = buffer.lower;
      for (; t < buffer.upper && (held.at[t] & shape[t] << offset) == 0; ++t)
        next.at[t] |= shape[t] << offset;
      if (t == buffer.upper && Place(index + 1, next, capacity)) return true;
    }
    return false;
  }

  std::vector<Buffer> buffers_;
  std::vector<Grid> shapes_;
};

TinyShape ShapeFor(uint64_t seed, int count) {
  return {count, (seed & 1) != 0, (seed & 2) != 0, (seed & 4) != 0, (seed & 8) != 0};
}

// Whether `search` finds a packing, which is then verified.
template <typename AnySearch>
bool Finds(AnySearch& search, const Problem& problem, std::span<const Buffer> buffers,
           int64_t capacity) {
  const auto never = [] { return false; };
  WorkLimit work_limit(kInfinity, never);
  if (search.Continue(work_limit) != Outcome::kFound) return false;
  std::vector<Buffer> placed;
  for (const Item& item : problem.items()) placed.push_back(buffers[item.buffer]);
  EXPECT_OK(VerifyPacking(placed, search.offsets(), {.capacity = capacity}));
  return true;
}

// In the portfolio a lucky heuristic could hide a search that prunes too much, so each search is
// also run alone, in a random order, at the least height and just below it.
void ExpectSearchesAgree(std::span<const Buffer> buffers, int64_t least, uint64_t seed) {
  const Problem problem(buffers);
  // The searches do not see buffers that never occupy a byte, and one of those may set the height.
  const bool all_seen = problem.item_count() == buffers.size();
  Search search(problem);
  Rng rng(seed);
  for (const int64_t capacity : {least - 1, least, least, least}) {
    search.Start(capacity, Priorities(problem, TightnessWeights(problem, 0), {.noise = 640}, rng),
                 kInfinity);
    const bool found = Finds(search, problem, buffers, capacity);
    if (capacity == least ? !problem.has_raised_segments() : all_seen) {
      EXPECT_EQ(found, capacity == least) << "Search, at " << capacity;
    }
  }
  PairSearch enough(problem, least);
  EXPECT_TRUE(Finds(enough, problem, buffers, least));
  PairSearch too_little(problem, least - 1);
  EXPECT_FALSE(all_seen && Finds(too_little, problem, buffers, least - 1));
}

TEST(SearchTest, AgreesWithBruteForce) {
  int above_the_peak = 0;
  int clashes = 0;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::vector<Buffer> buffers = TinyProblem(seed, ShapeFor(seed, 2 + seed / 16 % 5));
    Rng rng(seed);
    for (Buffer& buffer : buffers) {
      if (seed % 3 == 0) buffer.hint = rng.Below(24);
    }
    const Packing packing = Must(Pack(buffers));
    if (packing.status == PackStatus::kInfeasible) {
      std::erase_if(buffers, [](const Buffer& buffer) { return !buffer.offset; });
      ASSERT_FALSE(BruteForce(buffers).Fits(63));
      ++clashes;
      continue;
    }
    const int64_t least = packing.height;
    ASSERT_EQ(packing.status, PackStatus::kOptimal);
    const BruteForce oracle(buffers);
    ASSERT_TRUE(oracle.Fits(least));
    ASSERT_FALSE(oracle.Fits(least - 1));
    ASSERT_EQ(Must(VerifyPacking(buffers, packing.offsets)), least);
    above_the_peak += least > packing.max_load ? 1 : 0;
    if (least == 0) continue;
    ASSERT_TRUE(Must(Pack(buffers, {.capacity = least})).fits());
    ASSERT_EQ(Must(Pack(buffers, {.capacity = least - 1})).status, PackStatus::kInfeasible);
    ExpectSearchesAgree(buffers, least, seed);
  }
  EXPECT_GT(above_the_peak, 1000);
  EXPECT_GT(clashes, 20);
}

TEST(SearchTest, IgnoresAMisalignedHintThatWouldFit) {
  const Buffer buffers[] = {{.lower = 0, .upper = 2, .size = 64, .alignment = 64, .hint = 100},
                            {.lower = 1, .upper = 3, .size = 64, .alignment = 64, .hint = 0}};
  EXPECT_OK(VerifyPacking(buffers, Must(Pack(buffers, {.capacity = 1024})).offsets));
}

// Perfect packings are known to exist at sizes that brute force cannot reach, and leave no room for
// a rule that prunes too much.
TEST(SearchTest, NeverMissesAPerfectPacking) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Rng rng(seed);
    std::vector<Buffer> buffers = PerfectProblem({.count = 20,
                                                  .seed = seed,
                                                  .guillotine = seed % 2 == 0,
                                                  .aligned = seed % 4 >= 2,
                                                  .hinted = true});
    for (Buffer& buffer : buffers) {
      if (seed % 3 == 0 && rng.Below(8) == 0) buffer.offset = buffer.hint;
    }
    const Problem problem(buffers);
    Search search(problem);
    search.Start(kPerfectHeight,
                 Priorities(problem, TightnessWeights(problem, 0), {.noise = 640}, rng), kInfinity);
    ASSERT_TRUE(Finds(search, problem, buffers, kPerfectHeight));
  }
}

TEST(PairSearchTest, SeesACycleWithoutClimbingIt) {
  constexpr int64_t kHuge = int64_t{1} << 50;
  // The first two buffers each shrink to a window at a different time, so that the search tries
  // "below" at one time and "above" at the other.
  const std::vector<Buffer> buffers = {{.upper = 2, .size = 3, .gaps = {{0, 1, 0, 2}}},
                                       {.upper = 2, .size = 3, .gaps = {{1, 2, 1, 2}}},
                                       {.lower = 2, .upper = 3, .size = kHuge}};
  const Problem problem(buffers);
  PairSearch search(problem, kHuge);
  EXPECT_TRUE(Finds(search, problem, buffers, kHuge));
}

}  // namespace
}  // namespace memfit::packing
