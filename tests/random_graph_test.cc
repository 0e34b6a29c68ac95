// Property tests of whole runs on random graphs. They assume nothing about the passes, so they also
// cover any pass that is added.
#include "memfit/tests/random_graph.h"

#include <thread>

#include "memfit/tests/runs.h"

namespace memfit {
namespace {

// Rounding errors follow the size of the values on the way, which is near 1.
constexpr Tolerance kRounding = {.absolute = 1e-5, .of_largest = 2e-5};

TEST(RandomGraphTest, EveryModeGivesTheSameBitsAndTheReferenceResult) {
  int64_t arenas = 0, without_reuse = 0, fused = 0;
  ForSeeds(400, [&](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 40));
    const Outcome outcome = RunInEveryMode(g, {.threads = g.OneIn(8) ? 3 : 1})[0];
    ASSERT_TRUE(outcome.plan);
    SCOPED_TRACE(KernelsOf(*outcome.plan));
    ExpectClose(outcome.outputs, ReferenceOutputs(g), kRounding);
    arenas += FiguresOf(*outcome.plan).arena_bytes;
    without_reuse += FiguresOf(*outcome.plan).no_reuse_bytes;
    for (const Step& step : outcome.plan->steps) fused += step.nodes.size() > 1;
  });
  // Otherwise these graphs would not test the planner.
  EXPECT_LT(arenas, without_reuse * 0.8);
  EXPECT_GT(fused, 200);
}

TEST(FoldingTest, AConstantThatWouldGrowLargeIsComputedInTheRun) {
  TestGraph g;
  const ValueId wide = g("Expand", {g.Constant({600, 1})}, {{"shape", Ints{600, 500}}});
  const ValueId table = g("Add", {wide, g.Constant({500})});
  g.Output(g("MatMul", {g.Input({600}), table}));
  g.Output(g.Slice(g.Reshape(wide, {-1}), 0, 490, 510));
  const Outcome outcome = RunInEveryMode(g)[0];
  ASSERT_TRUE(outcome.plan);
  ExpectClose(outcome.outputs, ReferenceOutputs(g));
  EXPECT_LT(FiguresOf(*outcome.plan).weight_bytes, 10'000);
}

TEST(RandomGraphTest, BoundOutputsGetTheSameBitsWhateverTheyHeld) {
  ForSeeds(60, [](TestGraph& g) {
    AddRandomNodes(g, 25);
    const std::unique_ptr<Model> model = ModelOf(g, {.threads = 1});
    const std::vector<Tensor> expected = Must(model->Run(g.inputs()));
    std::vector<Tensor> outputs;
    for (const Tensor& output : expected) {
      // An output needs only the alignment of its elements.
      const Tensor room = TensorOf({DType::kFloat32, {output.type().elements() + 1}},
                                   Numbers(output.type().elements() + 1, NAN));
      outputs.push_back(Must(Tensor::View(output.type(), room.block(), sizeof(float))));
    }
    ASSERT_OK(model->Run(g.inputs(), outputs));
    ExpectSameBits(outputs, expected);
  });
}

TEST(RandomGraphTest, ThreadsThatShareAModelGetTheSameBits) {
  ForSeeds(10, [](TestGraph& g) {
    AddRandomNodes(g, 40);
    const std::vector<Tensor> expected = Must(ModelOf(g, {.threads = 2})->Run(g.inputs()));
    const std::unique_ptr<Model> model = ModelOf(g, {.threads = 2});
    std::vector<std::jthread> callers(3);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int run = 0; run < 5; ++run) ExpectSameBits(Must(model->Run(g.inputs())), expected);
      });
    }
  });
}

TEST(RandomControlFlowTest, SubPlansAgreeWithInliningInEveryMode) {
  ForSeeds(40, [](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 15));
    const ControlFlow flow = NestInControlFlow(g, g.Between(1, 3));
    const Outcome outcome = RunInEveryMode(flow.fed)[0];
    ASSERT_NE(outcome.plan, nullptr);
    EXPECT_TRUE(outcome.plan->unplanned.empty());
    EXPECT_GT(WithSubPlans(*outcome.plan).size(), 1);
    ExpectClose(outcome.outputs, ReferenceOutputs(flow.constant), {.absolute = 1e-4});
  });
}

}  // namespace
}  // namespace memfit
