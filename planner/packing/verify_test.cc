// Tests of VerifyPacking: its messages, and its verdicts against a check of every byte.
#include "memfit/planner/packing/verify.h"

#include <set>
#include <utility>
#include <vector>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/packing/internal/generate.h"

namespace memfit {
namespace {

absl::StatusOr<int64_t> Verify(const std::vector<Buffer>& buffers,
                               const std::vector<int64_t>& offsets,
                               const VerifyPackingOptions& options = {}) {
  return VerifyPacking(buffers, offsets, options);
}

bool SomeByteIsHeldTwice(const std::vector<Buffer>& buffers, const std::vector<int64_t>& offsets) {
  std::set<std::pair<int64_t, int64_t>> held;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (int64_t time = buffers[i].lower; time < buffers[i].upper; ++time) {
      Gap now = {.window_upper = buffers[i].size};
      for (const Gap& gap : buffers[i].gaps) {
        if (gap.lower <= time && time < gap.upper) now = gap;
      }
      for (int64_t byte = now.window_lower; byte < now.window_upper; ++byte) {
        if (!held.emplace(time, offsets[i] + byte).second) return true;
      }
    }
  }
  return false;
}

TEST(VerifyPackingTest, NamesEachFault) {
  EXPECT_THAT(Verify({{0, 5, 8}, {3, 9, 8}}, {0, 6}),
              FailsWith("buffer 0 and buffer 1 both hold bytes [6, 8) at time 3"));
  EXPECT_THAT(Verify({{0, 5, 8}}, {}), FailsWith("0 offsets for 1"));
  EXPECT_THAT(Verify({{0, 5, 8}}, {-1}), FailsWith("negative"));
  EXPECT_THAT(Verify({{0, 5, 8}}, {INT64_MAX}), FailsWith("overflows"));
  EXPECT_THAT(Verify({{0, 5, 8, 4}}, {2}), FailsWith("alignment 4"));
  EXPECT_THAT(Verify({{0, 5, 8, 1, 3}}, {2}), FailsWith("pinned to 3"));
  EXPECT_THAT(Verify({{0, 5, 8}}, {2}, {.capacity = 9}), FailsWith("ends at 10"));
}

TEST(VerifyPackingTest, AgreesWithAGridOfBytes) {
  int valid = 0;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const std::vector<Buffer> buffers = packing::TinyProblem(seed, {.count = 5, .windows = true});
    packing::Rng rng(~seed);
    std::vector<int64_t> offsets(buffers.size());
    for (int64_t& offset : offsets) offset = rng.Below(12);
    const bool clash = SomeByteIsHeldTwice(buffers, offsets);
    ASSERT_EQ(Verify(buffers, offsets).ok(), !clash) << "seed " << seed;
    valid += clash ? 0 : 1;
  }
  EXPECT_THAT(valid, testing::AllOf(testing::Gt(500), testing::Lt(2500)));
}

}  // namespace
}  // namespace memfit
