// Runs each fuzz target, without libFuzzer, on some of its seeds and on reproducible mutations of
// them.
#include "memfit/fuzz/fuzzer.h"

#include "memfit/tests/runs.h"

namespace memfit::fuzz {
namespace {

class FuzzerTest : public testing::TestWithParam<std::string_view> {};

INSTANTIATE_TEST_SUITE_P(, FuzzerTest, testing::ValuesIn(kTargetNames),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(FuzzerTest, FindsNothingAndGetsPastTheFirstChecks) {
  const Fuzzer fuzzer(GetParam(), {testing::TempDir(), /*thinning=*/20});
  size_t seeds_taken = 0;
  for (const std::string& seed : fuzzer.seeds()) seeds_taken += Must(fuzzer.Run(seed));
  EXPECT_GT(seeds_taken, fuzzer.seeds().size() * 2 / 3);

  int taken = 0, refused = 0;
  ForSeeds(300, [&](TestGraph& g) {
    Random random(g.Between(0, 1 << 30));
    const absl::StatusOr<bool> result =
        fuzzer.Run(fuzzer.Mutate(OneOf(fuzzer.seeds(), random), random, MutateBytes));
    ASSERT_OK(result);
    ++(*result ? taken : refused);
  });
  EXPECT_GT(taken, 30);
  EXPECT_GT(refused, 30);
}

TEST(FindingTest, AnAxisIsResizedToNothingWithAntialiasing) {
  for (const Attributes::Entry& how :
       {Attributes::Entry{"scales", Floats{1, 1e-30F}}, Attributes::Entry{"sizes", Ints{2, 0}}}) {
    TestGraph g;
    g.Output(g("Resize", {g.Input({2, 4})}, {how, {"mode", "cubic"}, {"antialias", 1}}));
    EXPECT_EQ(Must(ModelOf(g)->Run(g.inputs()))[0].type().shape, (Shape{2, 0}));
  }
}

}  // namespace
}  // namespace memfit::fuzz
