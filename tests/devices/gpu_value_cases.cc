// The GpuCases (gpu_cases.h) for values that a fast kernel or a rewrite could get wrong: float16
// sums, masks, NaN and roots.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "memfit/tests/devices/gpu_cases.h"

namespace memfit {
namespace {

using testing::HasSubstr;

constexpr Tolerance kExact = {.absolute = 0, .of_largest = 0};
constexpr Tolerance kHalf = {.relative = 2e-3, .absolute = 1e-3, .of_largest = 0};

ValueId Half(TestGraph& g, double number) { return g.Constant({}, {number}, DType::kFloat16); }

Numbers RandomNumbers(TestGraph& g, int64_t count) {
  Numbers numbers(count);
  for (double& number : numbers) number = g.Between(-64, 64) / 64.0;
  return numbers;
}

// One feature of each row is 300, whose square float16 cannot hold.
ValueId RowsWithOutliers(TestGraph& g) {
  Numbers numbers = RandomNumbers(g, int64_t{4} * 96);
  for (size_t i = 5; i < numbers.size(); i += 96) numbers[i] = 300;
  return g.Input({4, 96}, numbers, DType::kFloat16);
}

void AddWrittenOutNorm(TestGraph& g, bool centred) {
  const auto mean = [&](ValueId x) { return g("ReduceMean", {x}, {{"axes", Ints{-1}}}); };
  ValueId x = RowsWithOutliers(g);
  if (centred) x = g("Sub", {x, mean(x)});
  const ValueId variance = g("Add", {mean(g("Pow", {x, Half(g, 2)})), Half(g, 1e-5)});
  g.Output(g("Div", {x, g("Sqrt", {variance})}));
}

TEST_P(GpuCases, Float16NormsThatAreWrittenOutSumInFloat32) {
  for (const bool centred : {false, true}) {
    TestGraph g;
    AddWrittenOutNorm(g, centred);
    EXPECT_THAT(CheckOnGpu(g, kHalf), HasSubstr("cuda/upload cuda/rows cuda/download"));
    for (Node& node : g.graph().nodes) node.device = NodeDevice::kCpu;
    EXPECT_THAT(Check(g, kHalf), testing::Not(HasSubstr("reference/")));
  }
}

TEST_P(GpuCases, AGeluWithFloat16ConstantsIsRecognised) {
  TestGraph g;
  const ValueId x = RowsWithOutliers(g);
  const ValueId gate =
      g("Add", {g("Erf", {g("Div", {x, Half(g, std::numbers::sqrt2)})}), Half(g, 1)});
  g.Output(g("Mul", {g("Mul", {x, gate}), Half(g, 0.5)}));
  const Outcome outcome = RunRepeatedly(*ModelOf(g, OptionsFor(NewGpu())), g.inputs());
  ASSERT_TRUE(outcome.plan);
  EXPECT_EQ(std::ranges::count(outcome.plan->graph.nodes, FindOp("Gelu"), &Node::op), 1);
  ExpectClose(outcome.outputs, ReferenceOutputs(g), kHalf);
}

TEST_P(GpuCases, AFloat16ChainRoundsOnlyWhereItCasts) {
  TestGraph g;
  const ValueId x = RowsWithOutliers(g);
  const auto root_of = [&](ValueId square) { g.Output(g("Sqrt", {square})); };
  root_of(g("Mul", {x, x}));
  const ValueId wide = g("Cast", {x}, {{"to", static_cast<int64_t>(DType::kFloat32)}});
  root_of(g("Cast", {g("Mul", {wide, wide})}, {{"to", static_cast<int64_t>(DType::kFloat16)}}));
  CheckOnGpu(g, kExact);
}

TEST_P(GpuCases, Float16AttentionHoldsScoresThatFloat16Cannot) {
  TestGraph g;
  const ValueId x = RowsWithOutliers(g);
  const ValueId scores = g("Mul", {g("MatMul", {x, g("Transpose", {x})}), Half(g, 0x1p-10)});
  const ValueId mask =
      g.Input({4, 4}, {0, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1, 1, 1}, DType::kBool);
  g.Output(g("MatMul", {g("Softmax", {g("Where", {mask, scores, Half(g, -65504)})}), x}));
  EXPECT_THAT(CheckOnGpu(g, kHalf), HasSubstr("cuda/attend"));
}

// The first query sees no key, and is NaN. The second sees only scores far below the fill.
TEST_P(GpuCases, AFiniteFillIsAScoreLikeAnyOtherOnEitherDevice) {
  ForSeeds(16, [&](TestGraph& g) {
    const int64_t queries = g.OneOf({3, 70}), keys = g.OneOf({5, 150});
    Numbers q = RandomNumbers(g, queries), k = RandomNumbers(g, keys), mask(queries * keys);
    q[0] = NAN;
    q[1] = -1e20;
    k[0] = 1;
    k.back() = NAN;  // No query sees it.
    for (int64_t i = 1; i < queries; ++i) std::fill_n(&mask[i * keys], std::min(i, keys - 1), 1);
    ValueId scores = g("MatMul", {g.Input({queries, 1}, q), g.Input({1, keys}, k)});
    if (g.OneIn(2)) scores = g("Add", {scores, g.Input({queries, keys})});
    const ValueId fill = g.Scalar(g.OneOf<double>({-2, -1e4, -1e9, -FLT_MAX}));
    scores = g("Where", {g.Input({queries, keys}, mask, DType::kBool), scores, fill});
    g.Output(g("MatMul", {g("Softmax", {scores}), g.Input({keys, 4})}));
    EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/attend"));
    const Outcome on_cpu = RunRepeatedly(*ModelOf(g, {.threads = 1}), g.inputs());
    ASSERT_TRUE(on_cpu.plan);
    EXPECT_EQ(KernelsOf(*on_cpu.plan), "cpu/attend");
    ExpectClose(on_cpu.outputs, ReferenceOutputs(g));
  });
}

// Each of the 64 terms of the one large score is lost beside the bias, but their sum is not.
TEST_P(GpuCases, ABiasIsAddedToTheFinishedScore) {
  TestGraph g;
  Numbers k(size_t{64} * 6);
  for (size_t i = 2; i < k.size(); i += 6) k[i] = 1;
  const ValueId scores = g("MatMul", {g.Input({1, 64}, Numbers(64, 8)), g.Input({64, 6}, k)});
  const ValueId weights = g("Softmax", {g("Add", {scores, g.Input({6}, Numbers(6, -1e9))})});
  g.Output(g("MatMul", {weights, g.Input({6, 4})}));
  EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/attend"));
}

TEST_P(GpuCases, ANanAnywhereInAWindowIsItsMaximum) {
  for (const int64_t side : {2, 3, 4}) {
    TestGraph g;
    const int64_t taps = side * side;
    Numbers numbers = RandomNumbers(g, taps * taps);
    for (int64_t i = 0; i < taps; ++i) numbers[i * taps + i] = NAN;
    const ValueId x = g.Input({1, taps, side, side}, numbers);
    g.Output(g("MaxPool", {x}, {{"kernel_shape", Ints{side, side}}}));
    for (const double y : NumbersOf(Must(ModelOf(g, OptionsFor(NewGpu()))->Run(g.inputs()))[0]))
      EXPECT_TRUE(std::isnan(y)) << side;
  }
}

TEST_P(GpuCases, PowersThatFloat32CanHoldAreExact) {
  for (const int exponent : {2, 4}) {
    TestGraph g;
    Numbers roots, powers;
    for (int root = 1; root < 60; ++root) {
      roots.push_back(root);
      powers.push_back(std::pow(root, exponent));
    }
    g.Output(g("Pow", {g.Input({59}, powers), g.Scalar(1.0 / exponent)}));
    g.Output(g("Pow", {g.Input({59}, roots), g.Scalar(exponent)}));
    CheckOnGpu(g, kExact);
  }
}

TEST_P(GpuCases, ExpGivesSubnormalNumbers) {
  TestGraph g;
  g.Output(g("Log", {g("Exp", {g.Input({5}, {-80, -87, -88, -95, -100})})}));
  CheckOnGpu(g, {.absolute = 0.1, .of_largest = 0});
}

}  // namespace
}  // namespace memfit
