// Compares random quantised graphs with the reference kernels, on every instruction set.
#include "memfit/tests/random_quantized.h"

#include <algorithm>

#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

constexpr Tolerance kExact = {.absolute = 0, .of_largest = 0};

// Runs `g` on each instruction set, with one thread and three. Returns the plans.
std::vector<Plan> ExpectOutputs(const TestGraph& g, const std::vector<Tensor>& expected,
                                const Tolerance& tolerance, Goal goal = Goal::kSpeed) {
  std::vector<Plan> plans;
  ForEachInstructionSet([&] {
    for (const int threads : {1, 3}) {
      ModelOptions options = {.threads = threads};
      options.goal = goal;
      const Outcome outcome = RunRepeatedly(*ModelOf(g, options), g.inputs());
      ASSERT_TRUE(outcome.plan);
      SCOPED_TRACE(absl::StrCat(threads, " thread(s): ", KernelsOf(*outcome.plan)));
      ExpectClose(outcome.outputs, expected, tolerance);
      plans.push_back(*outcome.plan);
    }
  });
  return plans;
}

// Whether each plan gives a tuned kernel a node whose op starts with `prefix`. The tests count
// these, since runs of the fallbacks alone would prove little.
bool AllTuned(const std::vector<Plan>& plans, std::string_view prefix) {
  return std::ranges::all_of(plans, [&](const Plan& plan) {
    return std::ranges::any_of(plan.steps, [&](const Step& step) {
      return !step.kernel.starts_with("reference/") &&
             std::ranges::any_of(step.nodes, [&](NodeId node) {
               return plan.graph.nodes[node].op->name.starts_with(prefix);
             });
    });
  });
}

// Tiles are named like x[8:16].
bool IsTiled(const Plan& plan) {
  return std::ranges::any_of(plan.graph.values,
                             [](const Value& value) { return value.name.ends_with(']'); });
}

TEST(RandomQuantizedTest, SumsOfExtremeOperandsAreExact) {
  int tuned = 0;
  ForSeeds(120, [&](TestGraph& g) {
    g.Output(AddRandomIntegerProduct(g));
    tuned += AllTuned(ExpectOutputs(g, ReferenceOutputs(g), kExact), "Quantized");
  });
  EXPECT_GT(tuned, 80);
}

TEST(RandomQuantizedTest, ALayerDiffersOnlyBesideARoundingTie) {
  int tuned = 0;
  ForSeeds(80, [&](TestGraph& g) {
    const QuantizedLayer layer = AddRandomQuantizedLayer(g);
    TestGraph unrounded = g;
    unrounded.Output(layer.unrounded);
    g.Output(layer.rounded);
    constexpr Tolerance kHalfAStep = {.absolute = 0.501, .of_largest = 0};
    tuned += AllTuned(ExpectOutputs(g, ReferenceOutputs(unrounded), kHalfAStep), "Quantized");
  });
  EXPECT_GT(tuned, 60);
}

TEST(RandomQuantizedTest, NetworksAreExactWholeAndInTiles) {
  int tuned = 0, tiled = 0;
  ForSeeds(24, [&](TestGraph& g) {
    g.Output(AddRandomQuantizedNetwork(g));
    const std::vector<Tensor> expected = ReferenceOutputs(g);
    tuned += AllTuned(ExpectOutputs(g, expected, kExact), "Quantized");
    tiled += std::ranges::any_of(ExpectOutputs(g, expected, kExact, Goal::kMemory), IsTiled);
  });
  EXPECT_GE(tuned, 24);
  EXPECT_GT(tiled, 4);
}

TEST(RandomQuantizedTest, MixedProductsKeepTheAccuracyOfFloat32) {
  int tuned = 0;
  ForSeeds(150, [&](TestGraph& g) {
    g.Output(AddRandomMixedProduct(g, /*int8_activations=*/false));
    tuned += AllTuned(ExpectOutputs(g, ReferenceOutputs(g), {.absolute = 1e-5}), "Mixed");
  });
  EXPECT_GT(tuned, 110);
}

TEST(RandomQuantizedTest, MixedProductsWithInt8ActivationsAreWithinTheirRounding) {
  // Rounding moves an activation by a standard deviation of at most 1 / (127 * sqrt(12)), and a
  // column of weights is no longer than 1. This allows six such deviations.
  constexpr Tolerance kRounding = {.absolute = 0.014, .of_largest = 0};
  int tuned = 0;
  ForSeeds(80, [&](TestGraph& g) {
    g.Output(AddRandomMixedProduct(g, /*int8_activations=*/true));
    tuned += AllTuned(ExpectOutputs(g, ReferenceOutputs(g), kRounding), "Mixed");
  });
  EXPECT_GE(tuned, 80);
}

}  // namespace
}  // namespace memfit
