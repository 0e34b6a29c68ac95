// Tests each strategy alone, because in the portfolio only the winner's packing would be checked.
#include "memfit/planner/packing/strategies/strategy.h"

#include <algorithm>
#include <vector>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/packing/internal/generate.h"
#include "memfit/planner/packing/pack.h"
#include "memfit/planner/packing/verify.h"

namespace memfit::packing {
namespace {

using Factory = std::unique_ptr<Strategy> (*)(const Problem&, int);

// Lets a strategy improve on one skyline pass, and verifies each improvement. Returns their
// heights.
std::vector<int64_t> Improve(std::span<const Buffer> buffers, Factory make, int64_t work) {
  const Problem problem(buffers);
  std::vector<Buffer> ordered;
  for (const Item& item : problem.items()) ordered.push_back(buffers[item.buffer]);
  const auto never = [] { return false; };
  WorkLimit work_limit(work, never);
  SolverState state = {.lower_bound = Must(Pack(buffers, {.effort = 0})).lower_bound};
  MakeSkylineStrategy(problem, 0)->Advance(state, work_limit);
  const std::unique_ptr<Strategy> strategy = make(problem, 1);
  std::vector<int64_t> heights;
  for (; !state.done() && work_limit.Remains(); strategy->Advance(state, work_limit)) {
    if (heights.empty() || state.height < heights.back()) {
      heights.push_back(Must(VerifyPacking(ordered, state.offsets)));
    }
  }
  heights.push_back(Must(VerifyPacking(ordered, state.offsets)));
  EXPECT_EQ(heights.back(), state.height);
  return heights;
}

// A random problem with gaps, windows, odd alignments and pins.
std::vector<Buffer> IrregularProblem(int count, int64_t max_duration, uint64_t seed) {
  std::vector<Buffer> buffers = RandomProblem(count, max_duration, seed);
  for (size_t i = 0; i < buffers.size(); i += 3) {
    Buffer& buffer = buffers[i];
    const int64_t middle = (buffer.lower + buffer.upper) / 2;
    buffer.gaps = {
        {middle, buffer.upper, buffer.size / 2, i % 2 == 0 ? buffer.size : buffer.size / 2}};
    buffer.alignment = 1 + i % 7;
  }
  const Packing first = Must(Pack(buffers, {.effort = 0}));
  for (size_t i = 0; i < buffers.size(); i += 20) {
    if (first.offsets[i] < first.max_load / 2) buffers[i].offset = first.offsets[i];
  }
  return buffers;
}

TEST(StrategyTest, EachImprovesIrregularProblems) {
  for (const Factory make : {MakeSkylineStrategy, MakeFitStrategy, MakeSearchStrategy,
                             MakeGaplessStrategy, MakeRepairStrategy}) {
    int improved = 0;
    for (uint64_t seed = 0; seed < 10; ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      const std::vector<int64_t> heights =
          Improve(IrregularProblem(200, 20 + 10 * seed, seed), make, 5'000'000);
      improved += heights.back() < heights.front() ? 1 : 0;
    }
    EXPECT_GE(improved, 5);
  }
}

TEST(StrategyTest, FirstFitHandlesLifetimesOfManyBlocks) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const std::vector<int64_t> heights =
        Improve(IrregularProblem(3000, 100 << 2 * seed, seed), MakeFitStrategy, 20'000'000);
    EXPECT_LT(heights.back(), heights.front());
  }
}

TEST(StrategyTest, RepairSolvesAChainOfHardSpotsOneAtATime) {
  std::vector<Buffer> chain;
  for (uint64_t spot = 0; spot < 20; ++spot) {
    std::vector<Buffer> buffers = PerfectProblem({.count = 40, .seed = spot});
    // The first to start is already live before the last of the previous spot ends.
    std::ranges::min_element(buffers, {}, [](const Buffer& b) {
      return std::pair(b.lower, b.size);
    })->lower = -100;
    std::ranges::max_element(buffers, {}, [](const Buffer& b) {
      return std::pair(b.upper, -b.size);
    })->upper = 901;
    for (Buffer& buffer : buffers) {
      buffer.lower += 1000 * spot;
      buffer.upper += 1000 * spot;
      chain.push_back(buffer);
    }
  }
  EXPECT_EQ(Improve(chain, MakeRepairStrategy, 1'000'000'000).back(), kPerfectHeight);
}

}  // namespace
}  // namespace memfit::packing
