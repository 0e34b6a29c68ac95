// Tests the search for the largest extent, with predicates in place of the planner.
#include "memfit/planner/maximize.h"

#include <functional>
#include <set>

#include "gtest/gtest.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

using Property = std::function<bool(int64_t)>;

bool Always(int64_t /*extent*/) { return true; }

absl::StatusOr<Maximum> Search(const Property& valid, const Property& fits) {
  std::set<int64_t> asked;
  return LargestFit([&](int64_t extent) {
    EXPECT_TRUE(asked.insert(extent).second) << extent;
    if (!valid(extent)) return Invalid("not ", extent);
    return fits(extent) ? absl::OkStatus()
                        : absl::OutOfRangeError(absl::StrCat("over at ", extent));
  });
}

TEST(MaximizeTest, FindsTheLargestValidExtent) {
  for (const int64_t period : {1, 2, 7, 14, 32, 100, 224}) {
    for (const int64_t remainder : {0, period > 1 && period < 64 ? 1 : 0}) {
      for (int64_t limit = period + 1; limit < 20'000; limit += 1 + limit / 8) {
        const Maximum found = Search([&](int64_t n) { return n % period == remainder; },
                                     [&](int64_t n) { return n <= limit; })
                                  .value();
        const int64_t largest = (limit - remainder) / period * period + remainder;
        EXPECT_EQ(found.extent, largest) << period << " " << limit;
        EXPECT_EQ(found.next, largest + period) << period << " " << limit;
      }
    }
  }
}

TEST(MaximizeTest, KeepsItsPromiseWhereMemoryDoesNotGrowSteadily) {
  for (int64_t seed = 1; seed <= 200; ++seed) {
    const auto fits = [&](int64_t n) { return n + n * n * seed % 101 <= 100 + seed; };
    const int64_t extent = Search(Always, fits).value().extent;
    EXPECT_TRUE(fits(extent)) << "seed " << seed;
    for (int i = 1; i <= kExtentsBeyond; ++i) EXPECT_FALSE(fits(extent + i)) << "seed " << seed;
  }
  EXPECT_EQ(Search(Always, [](int64_t n) { return n >= 3 && n <= 9; }).value().extent, 9);
}

TEST(MaximizeTest, SaysWhenTheGraphSetsTheLimit) {
  const Maximum found = Search([](int64_t n) { return n >= 30 && n <= 500; }, Always).value();
  EXPECT_EQ(found.extent, 500);
  EXPECT_EQ(found.next, std::nullopt);
  EXPECT_EQ(Search(Always, Always).value().extent, kMaxTensorBytes);
}

TEST(MaximizeTest, PassesOnTheErrorThatExplainsAFailure) {
  const Property never = std::not_fn(Always);
  EXPECT_EQ(Search([](int64_t n) { return n >= 5; }, never).status(),
            absl::OutOfRangeError("over at 5"));
  EXPECT_EQ(Search(never, Always).status(), Invalid("not 1"));
  const auto breaks = [](int64_t n) {
    return n < 9 ? absl::OkStatus() : absl::InternalError("bug");
  };
  EXPECT_EQ(LargestFit(breaks).status(), absl::InternalError("bug"));
}

}  // namespace
}  // namespace memfit
