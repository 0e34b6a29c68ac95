// Tests the accuracy rule for algorithms that save multiplications: whatever the data, each
// output's error is at most a small multiple of the plain kernel's error bound on that output's own
// operands.
#include <cmath>
#include <random>

#include "hwy/targets.h"
#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

constexpr double kErrorMultiple = 16, kUnitRoundoff = 0x1p-24;

// Random elements of shape [outer, channels, inner]: an image, a filter, or a matrix if `inner` is
// 1.
class Data {
 public:
  // The elements start out normally distributed.
  Data(TestGraph& graph, int64_t outer, int64_t channels, int64_t inner)
      : g(graph), channels_(channels), inner_(inner), numbers_(outer * channels * inner) {
    std::mt19937_64 random(g.Between(0, 1 << 30));
    std::normal_distribution<float> normal;
    for (double& number : numbers_) number = normal(random);
  }

  void MakeIntegers(double unit) {
    for (double& number : numbers_) number = std::round(2 * number) * unit;
  }

  void Rectify() {
    for (double& number : numbers_) number = std::max(number, 0.0);
  }

  // Multiplies all but one in `one_in` of the elements, the channels, the positions along `inner`,
  // or the channels of each index along `outer`.
  void ScaleMost(int one_in, double factor) {
    const int along = g.Between(0, 3);
    const int64_t period = along == 0 || along == 3 ? std::ssize(numbers_)
                           : along == 1             ? channels_
                                                    : inner_;
    std::vector<bool> kept(period);
    for (int64_t i = 0; i < period; ++i) kept[i] = g.OneIn(one_in);
    for (size_t i = 0; i < numbers_.size(); ++i) {
      if (!kept[(along % 2 == 1 ? i / inner_ : i) % period]) numbers_[i] *= factor;
    }
  }

  void Plant(double number) {
    for (int count = g.OneOf({1, 1, 5}); count > 0; --count)
      numbers_[g.Between(0, std::ssize(numbers_) - 1)] = number;
  }

  // Randomly adds features of real data: rectification, masked regions, outliers and NaN.
  void AddRealisticFeatures() {
    if (g.OneIn(3)) Rectify();
    if (g.OneIn(2)) ScaleMost(g.OneOf({2, 10, 30, 300}), g.OneOf({0.0, 0.0, 1e-7, 1e-3}));
    if (g.OneIn(3)) Plant(g.OneOf<double>({100, -9999, 1e7, 1e20, 1e37, INFINITY, NAN}));
    for (double& number : numbers_) number = static_cast<float>(number);
  }

  const Numbers& numbers() const { return numbers_; }

 private:
  TestGraph& g;
  int64_t channels_, inner_;
  Numbers numbers_;
};

// A convolution that keeps the size of its image. With one tap it is a product of matrices.
struct Convolution {
  int64_t channels, filters, height, width, taps_down, taps_across;
  const char* kernel;  // The kernel that is expected with AVX-512.

  int64_t taps() const { return taps_down * taps_across; }

  // Calls `term` with each product of one output.
  template <typename Term>
  void ForEachTerm(const Numbers& x, const Numbers& w, int64_t output, const Term& term) const {
    const int64_t filter = output / (height * width);
    for (int64_t tap = 0; tap < taps(); ++tap) {
      const int64_t line = output / width % height + tap / taps_across - taps_down / 2;
      const int64_t pixel = output % width + tap % taps_across - taps_across / 2;
      if (line < 0 || line >= height || pixel < 0 || pixel >= width) continue;
      const double* const from = x.data() + line * width + pixel;
      const double* const by = w.data() + filter * channels * taps() + tap;
      for (int64_t i = 0, plane = height * width, step = taps(); i < channels; ++i)
        term(from[i * plane] * by[i * step]);
    }
  }

  // With a `multiple` of zero, every sum must be exact.
  void Check(TestGraph& g, const Data& x, const Data& w, double multiple) const {
    const int64_t down = taps_down / 2, across = taps_across / 2;
    g.Output(g("Conv",
               {g.Input({1, channels, height, width}, x.numbers()),
                g.Constant({filters, channels, taps_down, taps_across}, w.numbers())},
               {{"pads", Ints{down, across, down, across}}}));
    Numbers sums(filters * height * width), magnitudes(sums.size());
    for (size_t i = 0; i < sums.size(); ++i) {
      ForEachTerm(x.numbers(), w.numbers(), i, [&sum = sums[i], &all = magnitudes[i]](double term) {
        sum += term;
        all += term < 0 ? -term : term;
      });
    }
    const int threads = g.OneOf({1, 1, 3});
    ForEachInstructionSet([&] {
      const Outcome outcome = RunRepeatedly(*ModelOf(g, {.threads = threads}), g.inputs());
      ASSERT_TRUE(outcome.plan);
      if (threads == 1 && hwy::SupportedTargets() == HWY_AVX3) {
        EXPECT_THAT(KernelsOf(*outcome.plan), testing::HasSubstr(kernel));
      }
      const Numbers got = NumbersOf(outcome.outputs[0]);
      for (size_t i = 0; i < got.size(); ++i) {
        if (std::isnan(sums[i])) {
          ASSERT_TRUE(std::isnan(got[i])) << "at " << i;
        } else if (magnitudes[i] < 1e38) {  // Above that, float32 may overflow on the way.
          ASSERT_NEAR(got[i], sums[i], multiple * channels * taps() * kUnitRoundoff * magnitudes[i])
              << "at " << i;
        }
      }
    });
  }
};

// One case for each variant of Winograd's minimal filtering, and two for the paired inner product.
constexpr Convolution kConvolutions[] = {
    {24, 32, 11, 18, 3, 3, "winograd4x4"}, {67, 64, 2, 23, 3, 3, "winograd2x4"},
    {16, 32, 8, 8, 5, 5, "winograd2x2"},   {80, 64, 1, 95, 1, 3, "winograd1x4"},
    {80, 64, 47, 2, 3, 1, "winograd4x1"},  {64, 64, 2, 47, 1, 7, "winograd1x2"},
    {64, 64, 47, 2, 7, 1, "winograd2x1"},  {64, 48, 1, 90, 1, 1, "cpu/conv"},
    {530, 64, 1, 25, 1, 1, "cpu/conv"}};

enum class Algorithm : uint8_t { kWinograd, kPaired };

class AccuracyTest : public testing::TestWithParam<Algorithm> {
 protected:
  void SetUp() override {
    if (GetParam() == Algorithm::kWinograd && !HasWinogradKernel())
      GTEST_SKIP() << "Winograd needs AVX2";
    if (GetParam() == Algorithm::kPaired && !HasPairedKernel())
      GTEST_SKIP() << "the paired inner product needs AMD's AVX-512";
  }
};

INSTANTIATE_TEST_SUITE_P(Each, AccuracyTest,
                         testing::Values(Algorithm::kWinograd, Algorithm::kPaired),
                         [](const auto& each) {
                           return each.param == Algorithm::kWinograd ? "Winograd" : "Paired";
                         });

template <typename Test>
void ForEachConvolution(Algorithm algorithm, int seeds, const Test& test) {
  for (const Convolution& each : kConvolutions) {
    if (algorithm != (each.taps() > 1 ? Algorithm::kWinograd : Algorithm::kPaired)) continue;
    SCOPED_TRACE(absl::StrCat(each.kernel, ", ", each.channels, " channels"));
    ForSeeds(seeds, [&](TestGraph& g) {
      // Gives each case its own random data.
      for (int64_t i = 0; i < each.channels + each.height; ++i) g.OneIn(2);
      Data x(g, 1, each.channels, each.height * each.width);
      Data w(g, each.filters, each.channels, each.taps());
      each.Check(g, x, w, test(g, x, w));
    });
  }
}

TEST_P(AccuracyTest, MasksOutliersAndNanInTheInputStayInTheirWindows) {
  ForEachConvolution(GetParam(), 8, [](TestGraph&, Data& x, Data&) {
    x.AddRealisticFeatures();
    return kErrorMultiple;
  });
}

TEST_P(AccuracyTest, PrunedAndUnevenWeights) {
  ForEachConvolution(GetParam(), 6, [](TestGraph& g, Data& x, Data& w) {
    w.ScaleMost(g.OneOf({2, 9, 30}), g.OneOf({0.0, 1e-7, 1e-4}));
    if (g.OneIn(4)) w.Plant(g.OneOf({1e3, 1e9}));
    x.ScaleMost(g.OneOf({1, 2, 10}), 0);
    return kErrorMultiple;
  });
}

TEST_P(AccuracyTest, SumsOfSmallIntegersAreExact) {
  ForEachConvolution(GetParam(), 2, [](TestGraph& g, Data& x, Data& w) {
    x.MakeIntegers(g.OneOf({1, 37}));
    w.MakeIntegers(g.OneOf({1.0, 3.0, 1.0 / 16}));
    return 0;
  });
}

// Without this test, those above could pass because the direct kernel does all the work.
TEST(WinogradAccuracyTest, DenseDataTakesWinogradAndOnlyASpoiltTileLeavesIt) {
  if (!HasWinogradKernel()) GTEST_SKIP() << "Winograd needs AVX2";
  ForEachInstructionSet([] {
    if (!HasWinogradKernel()) return;
    constexpr int64_t kChannels = 32, kSide = 24;
    TestGraph g;
    Data x(g, 1, kChannels, kSide * kSide);
    x.Rectify();
    Numbers pixels = x.numbers();
    pixels[0] = 1e20;
    const ValueId y = g("Conv",
                        {g.Input({1, kChannels, kSide, kSide}, pixels),
                         g.Constant({32, kChannels, 3, 3}, Data(g, 32, kChannels, 9).numbers())},
                        {{"pads", Ints{1, 1, 1, 1}}});
    g.Output(y);
    const Numbers quick = NumbersOf(Must(ModelOf(g, {.threads = 1})->Run(g.inputs()))[0]);
    // Under the smallest budget there is no space for a workspace, so the direct kernel runs.
    const auto lean = ModelOf(g, {.threads = 1, .without = {Pass::kTiling}});
    const auto direct_model =
        ModelOf(g, {.threads = 1, .budget = Must(lean->LeastBudget()), .without = {Pass::kTiling}});
    const Numbers direct = NumbersOf(Must(direct_model->Run(g.inputs()))[0]);
    int64_t differing = 0;
    for (size_t i = 0; i < quick.size(); ++i) {
      const bool in_first_tile = i / kSide % kSide < 2 && i % kSide < 4;
      EXPECT_TRUE(!in_first_tile || quick[i] == direct[i]) << "at " << i;
      differing += quick[i] != direct[i];
    }
    EXPECT_GT(differing, 0.8 * quick.size());
  });
}

}  // namespace
}  // namespace memfit
