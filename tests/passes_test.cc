// Tests that the passes which lower peak memory take effect, keep the results, and meet budgets.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "memfit/planner/verify/verify.h"
#include "memfit/tests/random_graph.h"
#include "memfit/tests/random_network.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

constexpr Tolerance kRounding = {.absolute = 1e-5, .of_largest = 2e-5};

absl::StatusOr<std::shared_ptr<const Plan>> PlanOf(const TestGraph& g, ModelOptions options = {}) {
  options.threads = options.threads.value_or(1);
  const std::unique_ptr<Model> model = ModelOf(g, std::move(options));
  return model->PlanFor(Must(model->InputTypes()));
}

int64_t WorkingBytes(const TestGraph& g, ModelOptions options = {}) {
  return FiguresOf(*Must(PlanOf(g, std::move(options)))).working_bytes;
}

// Returns the least budget, as the error for a budget of 0 reports it.
int64_t LeastBudget(const TestGraph& g, int threads = 1) {
  const absl::Status refusal = PlanOf(g, {.threads = threads, .budget = 0}).status();
  if (refusal.ok()) return 0;
  const std::pair<std::string, std::string> halves =
      absl::StrSplit(refusal.message(), "would do is ");
  EXPECT_TRUE(absl::IsOutOfRange(refusal)) << refusal;
  return std::atoll(halves.second.c_str());
}

int Count(const Plan& plan, std::string_view op) {
  return std::ranges::count_if(plan.steps, [&](const Step& step) {
    return std::ranges::any_of(step.nodes,
                               [&](NodeId id) { return plan.graph.nodes[id].op->name == op; });
  });
}

// Checks the graph's results at three budgets: the default plan's size, the least, and one between.
// Returns the ratio of the least to the default.
double CheckBudgets(TestGraph& g) {
  const int threads = g.OneIn(8) ? 3 : 1;
  const std::vector<Tensor> expected = ReferenceOutputs(g);
  const int64_t most = WorkingBytes(g, {.threads = threads}), least = LeastBudget(g, threads);
  for (const int64_t budget : {most, g.Between(least, most), least}) {
    SCOPED_TRACE(absl::StrCat("budget ", budget));
    const Outcome outcome =
        RunRepeatedly(*ModelOf(g, {.threads = threads, .budget = budget}), g.inputs());
    if (!outcome.plan) return 1;
    EXPECT_LE(FiguresOf(*outcome.plan).working_bytes, budget);
    ExpectClose(outcome.outputs, expected, kRounding);
  }
  const int64_t for_memory = WorkingBytes(g, {.threads = threads, .goal = Goal::kMemory});
  EXPECT_TRUE(least <= for_memory && for_memory <= most)
      << least << " " << for_memory << " " << most;
  if (least > 0) {
    EXPECT_TRUE(absl::IsOutOfRange(PlanOf(g, {.threads = threads, .budget = least - 1}).status()));
  }
  return most > 0 ? double(least) / most : 1;
}

TEST(BudgetTest, ImageNetworksKeepEveryBudgetAndTheirResults) {
  int much_smaller = 0;
  ForSeeds(60, [&](TestGraph& g) {
    AddRandomImageNetwork(g);
    much_smaller += CheckBudgets(g) < 0.6;
  });
  EXPECT_GT(much_smaller, 20);
}

TEST(BudgetTest, TransformersKeepEveryBudgetAndTheirResults) {
  int smaller = 0;
  ForSeeds(20, [&](TestGraph& g) {
    AddRandomTransformer(g);
    smaller += CheckBudgets(g) < 0.9;
  });
  EXPECT_GT(smaller, 10);
}

TEST(BudgetTest, AnyGraphKeepsEveryBudgetAndItsResults) {
  ForSeeds(80, [](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 30));
    CheckBudgets(g);
  });
}

// A wide intermediate between two narrow values.
void AddFeedForward(TestGraph& g, int64_t tokens, int64_t width) {
  const ValueId x = g("Neg", {g.Input({tokens, width})});
  const ValueId hidden = g("Relu", {g("MatMul", {x, g.Constant({width, 8 * width}, -0.2, 0.2)})});
  g.graph().values[hidden].name = "hidden";
  g.Output(g("Add", {g("MatMul", {hidden, g.Constant({8 * width, width}, -0.1, 0.1)}), x}));
}

TEST(BudgetTest, ARefusalNamesWhatMakesThePeak) {
  TestGraph g;
  AddFeedForward(g, 1, 16);
  EXPECT_THAT(PlanOf(g, {.budget = 100}),
              testing::AllOf(FailsWith("budget of 100 bytes"), FailsWith("'hidden' (512 B)")));
}

TEST(BudgetTest, CountsAShapeThatDependsOnDataAtItsLargest) {
  TestGraph g;
  g.Output(g("NonZero", {g.Input({1000})}));
  EXPECT_OK(PlanOf(g, {.budget = 1 << 20}));
  EXPECT_THAT(PlanOf(g, {.budget = 1000 * sizeof(int64_t) - 1}), FailsWith("no plan fits"));
}

TEST(TilingTest, TheModesAgreeOnATiledPlanWhoseResultReplacesItsInput) {
  TestGraph g;
  AddFeedForward(g, 1024, 16);
  const Outcome outcome = RunInEveryMode(g, {.threads = 1, .goal = Goal::kMemory})[0];
  ASSERT_TRUE(outcome.plan);
  ExpectClose(outcome.outputs, ReferenceOutputs(g), kRounding);
  const int64_t narrow = 1024 * 16 * 4;
  EXPECT_LT(FiguresOf(*outcome.plan).working_bytes, 2 * narrow);
  EXPECT_GE(WorkingBytes(g, {.goal = Goal::kMemory, .without = {Pass::kTiling}}), 9 * narrow);
}

TEST(TilingTest, ABatchIsTiledAndThenEachImageIs) {
  TestGraph g;
  const Attributes same = {{"pads", Ints{1, 1, 1, 1}}};
  const ValueId wide = g("Conv", {g.Input({4, 1, 32, 8}), g.Constant({16, 1, 3, 3})}, same);
  g.Output(g("Conv", {wide, g.Constant({1, 16, 3, 3}, -0.1, 0.1)}, same));
  const int64_t one_image = 16 * 32 * 8 * 4, output = 4 * 32 * 8 * 4;
  EXPECT_LT(LeastBudget(g), output + one_image / 2);
  CheckBudgets(g);
}

TEST(RecognitionTest, NormsGeluAndAttentionAreFoundInEveryForm) {
  ForSeeds(40, [](TestGraph& g) {
    AddRandomTransformer(g);
    const std::shared_ptr<const Plan> plan = Must(PlanOf(g));
    for (const char* op : {"Softmax", "Erf", "Tanh", "ReduceMean", "Sqrt"})
      EXPECT_EQ(Count(*plan, op), 0) << op;
    EXPECT_EQ(Count(*plan, "Attend"), Count(*plan, "Gelu"));
    EXPECT_GT(Count(*plan, "Attend"), 0);
  });
}

TEST(RecognitionTest, ATriangleOfOnesIsNeverMadeWhereItIsCausal) {
  int causal = 0;
  ForSeeds(40, [&](TestGraph& g) {
    const bool upper = g.OneIn(2), inverted = g.OneIn(2), kept_where_true = g.OneIn(2);
    const ValueId ones = g("Expand", {g.Scalar(1)}, {{"shape", Ints{5, 7}}});
    const ValueId triangle =
        g("Trilu", {ones, g.Constant({}, {double(g.Between(-1, 2))}, DType::kInt64)},
          {{"upper", upper}});
    const ValueId mask = inverted ? g("Equal", {triangle, g.Scalar(0)})
                                  : g("Cast", {triangle}, {{"to", int(DType::kBool)}});
    const auto masked = [&](ValueId kept) {
      return g("Where", kept_where_true ? Values{mask, kept, g.Scalar(-INFINITY)}
                                        : Values{mask, g.Scalar(-INFINITY), kept});
    };
    const ValueId scores = g("MatMul", {g.Input({2, 5, 3}), g.Input({2, 3, 7})});
    const ValueId weights =
        g("Softmax", {g.OneIn(2) ? masked(scores) : g("Add", {scores, masked(g.Scalar(0))})});
    g.Output(g("MatMul", {weights, g.Input({2, 7, 4})}));
    const Outcome outcome = RunRepeatedly(*ModelOf(g, {.threads = 1}), g.inputs());
    ASSERT_TRUE(outcome.plan);
    ExpectClose(outcome.outputs, ReferenceOutputs(g), kRounding);
    const bool hides_later_keys = upper == (inverted == kept_where_true);
    EXPECT_EQ(FiguresOf(*outcome.plan).weight_bytes == 0, hides_later_keys);
    causal += hides_later_keys;
  });
  EXPECT_GT(causal, 10);
}

TEST(RecognitionTest, WhatOnlyResemblesAPatternKeepsItsMeaning) {
  TestGraph g;
  const ValueId x = g.Input({3, 4}), other = g.Input({3, 4});
  const auto gelu = [&](ValueId argument, double divisor, ValueId half) {
    const ValueId gate =
        g("Add", {g("Erf", {g("Div", {argument, g.Scalar(divisor)})}), g.Scalar(1)});
    g.Output(g("Mul", {g("Mul", {x, gate}), half}));
  };
  gelu(x, 1.4, g.Scalar(0.5));
  gelu(other, std::sqrt(2), g.Scalar(0.5));
  gelu(x, std::sqrt(2), g.Constant({1, 1, 1}, Numbers{0.5}));
  const auto norm = [&](ValueId squared, int64_t axis) {
    const ValueId mean = g("ReduceMean", {g("Mul", {squared, squared})}, {{"axes", Ints{axis}}});
    g.Output(g("Div", {x, g("Sqrt", {g("Add", {mean, g.Scalar(0.1)})})}));
  };
  norm(other, 1);
  norm(x, 0);
  const ValueId scores = g("MatMul", {x, g("Transpose", {other})});
  g.Output(g("MatMul", {g("Softmax", {scores}, {{"axis", 0}}), other}));
  ExpectClose(RunInEveryMode(g)[0].outputs, ReferenceOutputs(g), kRounding);
}

TEST(AliasingTest, ProducersWriteIntoTheirSlicesOfAConcat) {
  for (const int axis : {0, 1}) {
    TestGraph g;
    const ValueId x = g.Input({6, 32});
    g.Output(g("Concat", {g("Neg", {x}), g("Abs", {x}), g("Tanh", {x})}, {{"axis", axis}}));
    const Outcome outcome = RunInEveryMode(g)[0];
    ASSERT_TRUE(outcome.plan);
    ExpectClose(outcome.outputs, ReferenceOutputs(g));
    EXPECT_EQ(outcome.plan->steps.size(), 3) << KernelsOf(*outcome.plan);
    EXPECT_EQ(FiguresOf(*outcome.plan).arena_bytes, 0);
  }
}

// The verifier must refuse a plan in which a tile is shifted onto its neighbour, or in which its
// step runs one place too early.
TEST(AliasingTest, TheVerifierRefusesTilesThatClash) {
  TestGraph g;
  AddFeedForward(g, 64, 16);
  const Plan good = *Must(PlanOf(g, {.budget = LeastBudget(g)}));
  ASSERT_GT(Count(good, "MatMul"), 4);
  for (const StepId id : good.steps.ids()) {
    const ValueId tile = good.steps[id].outputs[0];
    if (good.storages[good.placements[tile].storage].kind != StorageKind::kOutput ||
        good.placements[tile].layout.offset == 0)
      continue;
    Plan moved = good;
    --moved.placements[tile].layout.offset;
    EXPECT_FALSE(Verify(moved).ok()) << "step " << id.index();
    Plan early = good;
    std::swap(early.steps[id], early.steps[StepId(id.index() - 1)]);
    EXPECT_THAT(Verify(early), FailsWith("is needed"));
  }
}

TEST(OrderingTest, WideBranchesRunOneAfterTheOther) {
  TestGraph g;
  const ValueId x = g.Input({1, 16});
  Values wide, narrow;
  for (int i = 0; i < 300; ++i) wide.push_back(g("MatMul", {x, g.Constant({16, 256})}));
  for (const ValueId value : wide) narrow.push_back(g("ReduceMax", {value}));
  g.Output(g("Concat", narrow, {{"axis", 0}}));
  EXPECT_GE(WorkingBytes(g, {.without = {Pass::kOrdering}}), 300 * 1024);
  EXPECT_LE(WorkingBytes(g), 1024 + 300 * (64 + 4));
}

TEST(OrderingTest, IsNeverWorseThanTheGivenOrder) {
  int better = 0;
  ForSeeds(100, [&](TestGraph& g) {
    AddRandomNodes(g, 40);
    const std::map<Pass, int64_t> peaks = Must(PlanOf(g))->peak_after_pass;
    EXPECT_LE(peaks.at(Pass::kOrdering), peaks.at(Pass::kAliasing));
    better += peaks.at(Pass::kOrdering) < peaks.at(Pass::kAliasing);
  });
  EXPECT_GT(better, 10);
}

}  // namespace
}  // namespace memfit
