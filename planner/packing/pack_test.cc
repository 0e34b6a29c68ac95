// Tests of Pack through its public interface. VerifyPacking checks the packings.
#include "memfit/planner/packing/pack.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/packing/internal/generate.h"
#include "memfit/planner/packing/verify.h"

namespace memfit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

Packing PackAndVerify(const std::vector<Buffer>& buffers, const PackOptions& options = {}) {
  Packing packing = Must(Pack(buffers, options));
  EXPECT_EQ(Must(VerifyPacking(buffers, packing.offsets)), packing.height);
  EXPECT_LE(packing.lower_bound, packing.height);
  return packing;
}

// A problem that is far too hard to solve optimally within a test.
std::vector<Buffer> HardProblem() { return packing::PerfectProblem({.count = 1500, .seed = 1}); }

TEST(PackTest, PacksTheExampleInTheHeader) {
  const Packing packing = PackAndVerify({{0, 2, 64}, {1, 3, 32}, {2, 4, 64}});
  EXPECT_EQ(packing.status, PackStatus::kOptimal);
  EXPECT_EQ(packing.height, 96);
  EXPECT_EQ(packing.max_load, 96);
}

TEST(PackTest, PacksNothing) {
  EXPECT_EQ(PackAndVerify({}, {.capacity = 0}).status, PackStatus::kOptimal);
}

TEST(PackTest, EmptyBuffersClashWithNothingButCountTowardsTheHeight) {
  const Packing packing = PackAndVerify({{0, 9, 8}, {0, 9, 0, 1, 4}, {3, 3, 20}});
  EXPECT_THAT(packing.offsets, ElementsAre(0, 4, 0));
  EXPECT_EQ(packing.height, 20);
  EXPECT_EQ(packing.status, PackStatus::kOptimal);
}

TEST(PackTest, PutsTheMostPaddingOnTop) {
  const Packing packing = PackAndVerify({{0, 1, 1, 64}, {0, 1, 100, 64}, {0, 1, 60, 64}});
  EXPECT_EQ(packing.max_load, 161);
  EXPECT_EQ(packing.height, 193);
  EXPECT_EQ(packing.status, PackStatus::kOptimal);
}

TEST(PackTest, LetsAnOutputGrowIntoTheInputThatItConsumes) {
  const Buffer input = {
      .lower = 0, .upper = 3, .size = 90, .gaps = {{1, 2, 30, 90}, {2, 3, 60, 90}}};
  const Buffer output = {
      .lower = 1, .upper = 4, .size = 90, .gaps = {{1, 2, 0, 40}, {2, 3, 0, 70}}};
  const Packing packing = PackAndVerify({input, output});
  EXPECT_THAT(packing.offsets, ElementsAre(10, 0));
  EXPECT_EQ(packing.status, PackStatus::kOptimal);
}

TEST(PackTest, NamesTheTimeAndTheBuffersThatExceedTheCapacity) {
  const Packing packing =
      PackAndVerify({{0, 4, 30}, {10, 20, 40}, {15, 16, 70}, {16, 17, 5}}, {.capacity = 100});
  EXPECT_EQ(packing.status, PackStatus::kInfeasible);
  ASSERT_TRUE(packing.conflict);
  EXPECT_EQ(packing.conflict->time, 15);
  EXPECT_EQ(packing.conflict->bytes, 110);
  EXPECT_THAT(packing.conflict->buffers, ElementsAre(2, 1));
}

TEST(PackTest, NamesPinsThatClash) {
  const std::vector<Buffer> buffers = {{0, 2, 8, 1, 0}, {2, 9, 8, 1, 0}, {5, 6, 16, 1, 6}};
  const Packing packing = Must(Pack(buffers));
  EXPECT_EQ(packing.status, PackStatus::kInfeasible);
  EXPECT_THAT(packing.offsets, IsEmpty());
  ASSERT_TRUE(packing.conflict);
  EXPECT_EQ(packing.conflict->kind, PackConflict::Kind::kPins);
  EXPECT_EQ(packing.conflict->time, 5);
  EXPECT_EQ(packing.conflict->bytes, 2);
  EXPECT_THAT(packing.conflict->buffers, ElementsAre(2, 1));
}

TEST(PackTest, KeepsHintsThatAreGoodEnough) {
  std::vector<Buffer> buffers = {{0, 2, 8, 1, {}, 50}, {1, 3, 8, 1, {}, 20}, {0, 3, 8, 1, {}, 24}};
  EXPECT_THAT(PackAndVerify(buffers, {.capacity = 64}).offsets, ElementsAre(50, 20, 0));
  EXPECT_EQ(PackAndVerify(buffers).height, 24);
  buffers[0].hint = kMax;
  EXPECT_EQ(PackAndVerify(buffers).height, 24);
}

TEST(PackTest, WhatRestsOnAHintIsStillAligned) {
  EXPECT_THAT(PackAndVerify({{0, 1, 8, 1, {}, 1}, {0, 1, 8, 4}}, {.capacity = 64}).offsets,
              ElementsAre(1, 12));
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    packing::Rng rng(seed);
    std::vector<Buffer> buffers = packing::TinyProblem(seed, {.count = 6, .windows = true});
    for (Buffer& buffer : buffers) {
      buffer.alignment = 1 << rng.Below(3);
      buffer.size = 4 * (buffer.size + 1);
      if (rng.Below(2) == 0) buffer.hint = rng.Below(20);
    }
    PackAndVerify(buffers, {.capacity = 1000, .minimize = seed % 2 == 0});
  }
}

TEST(PackTest, HintsSolveAHardProblemAtOnce) {
  const std::vector<Buffer> buffers =
      packing::PerfectProblem({.count = 1500, .seed = 1, .hinted = true});
  EXPECT_EQ(PackAndVerify(buffers, {.effort = 0}).status, PackStatus::kOptimal);
}

TEST(PackTest, UsesAll64Bits) {
  const int64_t big = kMax / 2;
  const Packing packing = PackAndVerify(
      {{-kMax - 1, 0, big}, {-5, 5, big - 1}, {0, kMax, big - 2}, {5, kMax, big}, {7, 8, 1}});
  EXPECT_EQ(packing.height, 2 * big - 1);
  EXPECT_THAT(Pack(std::vector<Buffer>(3, {4, 9, big})), FailsWith("time 4 overflow"));
  EXPECT_THAT(Pack(std::vector<Buffer>(3, {0, 1, 1, big + 1})), FailsWith("overflow"));
}

TEST(PackTest, SurvivesExtremeNumbers) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    packing::Rng rng(seed);
    const auto extreme = [&] { return (kMax >> rng.Below(5)) - rng.Below(3); };
    std::vector<Buffer> buffers = packing::TinyProblem(seed, {.count = 5, .windows = true});
    for (Buffer& buffer : buffers) {
      if (rng.Below(3) == 0) buffer.size = extreme();
      if (rng.Below(6) == 0) buffer.alignment = extreme();
      if (rng.Below(6) == 0) buffer.hint = extreme();
      if (rng.Below(9) == 0) buffer.offset = extreme() / buffer.alignment * buffer.alignment;
    }
    const absl::StatusOr<Packing> packing = Pack(buffers, {.effort = 1e-4});
    if (!packing.ok()) {
      EXPECT_THAT(packing, FailsWith("overflow"));
    } else if (!packing->conflict) {
      EXPECT_OK(VerifyPacking(buffers, packing->offsets));
    }
  }
}

TEST(PackTest, RefusesMalformedInput) {
  const auto pack = [](const Buffer& buffer) {
    return Pack(std::vector<Buffer>{{0, 1, 1}, buffer});
  };
  EXPECT_THAT(pack({5, 4, 1}), FailsWith("buffer 1: upper"));
  EXPECT_THAT(pack({0, 4, -1}), FailsWith("size: -1"));
  EXPECT_THAT(pack({0, 4, 1, 0}), FailsWith("alignment: 0"));
  EXPECT_THAT(pack({0, 4, 1, 4, 6}), FailsWith("not a multiple"));
  EXPECT_THAT(pack({.upper = 4, .size = 1, .gaps = {{3, 5}}}), FailsWith("not inside"));
  EXPECT_THAT(pack({.upper = 4, .size = 1, .gaps = {{2, 4}, {1, 3}}}), FailsWith("overlaps"));
  EXPECT_THAT(pack({.upper = 4, .size = 1, .gaps = {{1, 2, 0, 2}}}), FailsWith("bytes 0:2"));
  EXPECT_THAT(Pack({}, {.capacity = -1}), FailsWith("capacity"));
  EXPECT_THAT(Pack({}, {.effort = -1}), FailsWith("effort"));
}

TEST(PackTest, FindsPerfectPackings) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Packing packing = PackAndVerify(packing::PerfectProblem(
        {.count = 100, .seed = seed, .guillotine = seed % 2 == 0, .aligned = seed % 4 >= 2}));
    EXPECT_EQ(packing.height, packing::kPerfectHeight);
  }
}

TEST(PackTest, IsNotSlowedByGapsThatItDoesNotNeed) {
  std::vector<Buffer> buffers = packing::PerfectProblem({.count = 200, .seed = 2});
  for (Buffer& buffer : buffers) {
    if (buffer.upper - buffer.lower > 10) buffer.gaps = {{buffer.lower + 2, buffer.lower + 4}};
  }
  EXPECT_TRUE(PackAndVerify(buffers, {.capacity = packing::kPerfectHeight, .effort = 0.1}).fits());
}

TEST(PackTest, GivesTheSameOffsetsOnAnyNumberOfThreads) {
  for (const int count : {150, 300, 3000}) {
    const std::vector<Buffer> buffers = packing::PerfectProblem({.count = count, .seed = 7});
    const Packing alone = PackAndVerify(buffers, {.effort = kQuickEffort});
    for (const int threads : {2, 3, 16}) {
      const Packing shared = Must(Pack(buffers, {.effort = kQuickEffort, .threads = threads}));
      EXPECT_EQ(shared.offsets, alone.offsets) << count << " buffers, " << threads << " threads";
      EXPECT_EQ(shared.lower_bound, alone.lower_bound);
    }
  }
}

TEST(PackTest, DoesNotDependOnTheOrderOfTheBuffers) {
  std::vector<Buffer> buffers = HardProblem();
  const int64_t height = PackAndVerify(buffers, {.effort = 0.003}).height;
  std::ranges::reverse(buffers);
  EXPECT_EQ(PackAndVerify(buffers, {.effort = 0.003}).height, height);
}

TEST(PackTest, SaysUnknownWhenItGivesUp) {
  const Packing packing =
      PackAndVerify(HardProblem(), {.capacity = packing::kPerfectHeight, .effort = 0});
  EXPECT_EQ(packing.status, PackStatus::kUnknown);
  EXPECT_GT(packing.height, packing::kPerfectHeight);
}

TEST(PackTest, MinimisesBelowACapacityOnlyWhenAsked) {
  const std::vector<Buffer> buffers = packing::PerfectProblem({.count = 100, .seed = 3});
  const int64_t roomy = 2 * packing::kPerfectHeight;
  EXPECT_EQ(PackAndVerify(buffers, {.capacity = roomy}).status, PackStatus::kFeasible);
  EXPECT_EQ(PackAndVerify(buffers, {.capacity = roomy, .minimize = true}).status,
            PackStatus::kOptimal);
}

TEST(PackTest, ReturnsTheBestSoFarAtATimeoutOrAStop) {
  EXPECT_EQ(PackAndVerify(HardProblem(), {.effort = 1e9, .timeout = absl::Milliseconds(20)}).status,
            PackStatus::kFeasible);
  std::stop_source stop;
  std::vector<int64_t> heights;
  const auto watch = [&](const PackProgress& progress) {
    heights.push_back(progress.height);
    if (heights.size() == 5) stop.request_stop();
  };
  const Packing packing = PackAndVerify(HardProblem(), {.effort = 0,
                                                        .timeout = absl::InfiniteDuration(),
                                                        .threads = 2,
                                                        .stop = stop.get_token(),
                                                        .progress = watch});
  ASSERT_EQ(heights.size(), 5);
  EXPECT_TRUE(std::ranges::is_sorted(heights, std::greater()));
  EXPECT_EQ(packing.height, heights.back());
}

}  // namespace
}  // namespace memfit
