// Tests what Model::Load prepares and refuses, and which plans the plan cache keeps.
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

constexpr int64_t kWeightBytes = 64 * 256 * 4;

void Open(TestGraph& g, ValueId input, int axis, const std::string& symbol) {
  g.graph().values[input].declared->shape[axis] = {.symbol = symbol};
}

TestGraph Product(bool symbolic) {
  TestGraph g;
  const ValueId x = g.Input({300, 64});
  g.Output(g("MatMul", {x, g.Constant({64, 256})}));
  if (symbolic) Open(g, x, 0, "rows");
  return g;
}

absl::Status Load(const TestGraph& g, ModelOptions options) {
  return Model::Create({g.Share()}, std::move(options)).status();
}

TEST(Loading, PacksTheWeightsThatRunsWillUse) {
  for (const bool symbolic : {false, true}) {
    const TestGraph g = Product(symbolic);
    const auto model = ModelOf(g);
    const int64_t loaded = model->weight_bytes();
    EXPECT_GE(loaded, kWeightBytes);
    ExpectClose(Must(model->Run(g.inputs())), ReferenceOutputs(g));
    EXPECT_EQ(model->weight_bytes(), loaded);
  }
}

TEST(Loading, PacksTheWeightsBehindShapesThatDependOnData) {
  for (const bool symbolic : {false, true}) {
    TestGraph g;
    const ValueId x = g.Input({30, 64});
    const ValueId found = g("NonZero", {g.Input({30}, DType::kBool)});
    g.Output(g("MatMul", {g("Gather", {x, found}), g.Constant({64, 256})}));
    if (symbolic) Open(g, x, 0, "rows");
    const auto model = ModelOf(g);
    EXPECT_GE(model->weight_bytes(), kWeightBytes);
    ExpectClose(Must(model->Run(g.inputs())), ReferenceOutputs(g));
    EXPECT_LT(model->weight_bytes(), 2 * kWeightBytes);
  }
}

TEST(Loading, FindsAShapeThatTheGraphTakes) {
  TestGraph patches;
  const ValueId image = patches.Input({2, 4, 56, 56});
  patches.Output(patches("Conv", {image, patches.Constant({64, 4, 56, 56})}));
  for (const int axis : {0, 2, 3}) Open(patches, image, axis, absl::StrCat("d", axis));
  EXPECT_GE(ModelOf(patches)->weight_bytes(), 64 * 4 * 56 * 56 * 4);

  TestGraph sum;
  const ValueId past = sum.Input({1, 3, 64}), now = sum.Input({1, 2, 64}),
                all = sum.Input({1, 5, 64});
  const ValueId joined =
      sum("Concat", {sum("Concat", {past, now}, {{"axis", 1}}), all}, {{"axis", 0}});
  sum.Output(sum("MatMul", {joined, sum.Constant({64, 256})}));
  Open(sum, past, 1, "past");
  Open(sum, now, 1, "now");
  Open(sum, all, 1, "all");
  EXPECT_GE(ModelOf(sum)->weight_bytes(), kWeightBytes);
}

TEST(Loading, ReadsNoWeightsForPlanningAlone) {
  const auto model = ModelOf(Product(false), {.prepare = false});
  EXPECT_GE(FiguresOf(*Must(model->PlanFor(Must(model->InputTypes())))).weight_bytes, kWeightBytes);
  EXPECT_EQ(model->weight_bytes(), 0);
}

TEST(Loading, TakesAGraphThatHasNoKernels) {
  TestGraph g;
  g.Output(g.Opaque({g.Input({4})}, {DType::kFloat32, {4}}));
  const auto model = ModelOf(g);
  EXPECT_OK(model->PlanFor(Must(model->InputTypes())));
  EXPECT_THAT(model->Run(g.inputs()), FailsWith("no kernel"));
}

TEST(Loading, RefusesABudgetOnceTheShapesAreKnown) {
  const TestGraph fixed = Product(false), open = Product(true);
  const Bindings rows = {{"rows", 300}};
  EXPECT_TRUE(absl::IsOutOfRange(Load(fixed, {.budget = 4096})));
  EXPECT_TRUE(absl::IsOutOfRange(Load(open, {.budget = 4096, .bindings = rows})));
  EXPECT_TRUE(absl::IsOutOfRange(Load(open, {.budget = 4096, .bounds = rows})));
  const int64_t least = Must(ModelOf(fixed)->LeastBudget());
  EXPECT_OK(Load(fixed, {.budget = least}));
  EXPECT_TRUE(absl::IsOutOfRange(Load(fixed, {.budget = least - 1})));

  const auto model = Must(Model::Create({open.Share()}, {.threads = 1, .budget = 4096}));
  EXPECT_TRUE(absl::IsOutOfRange(model->Run(open.inputs()).status()));
  EXPECT_GE(Must(model->Maximize("rows")).extent, 1);
}

TEST(Loading, ChecksABudgetForShapesThatDependOnData) {
  TestGraph g;
  const ValueId x = g.Input({1000});
  g.Output(g("NonZero", {x}));
  EXPECT_OK(Load(g, {.budget = 1 << 20}));
  EXPECT_THAT(Load(g, {.budget = 1000}), FailsWith("no plan fits"));
  Open(g, x, 0, "n");
  EXPECT_OK(Load(g, {.budget = 1 << 20, .bounds = {{"n", 1000}}}));
  EXPECT_THAT(Load(g, {.budget = 1000, .bounds = {{"n", 1000}}}), FailsWith("no plan fits"));
}

TEST(Loading, RefusesADimensionThatTheGraphLacks) {
  const TestGraph g = Product(true);
  for (const bool prepare : {false, true}) {
    EXPECT_THAT(Load(g, {.bindings = {{"rwos", 1}}, .prepare = prepare}),
                FailsWith("no dimension 'rwos'; it has rows"));
    EXPECT_THAT(Load(g, {.bounds = {{"rwos", 9}}, .prepare = prepare}),
                FailsWith("no dimension 'rwos'"));
    EXPECT_THAT(Load(g, {.bindings = {{"rows", -1}}, .prepare = prepare}),
                FailsWith("cannot be -1"));
  }
}

// How many plans of 16 shapes the model still has, after preparing each in turn.
int PlansKept(const TestGraph& g, int64_t max_plan_bytes) {
  const auto model = ModelOf(g, {.threads = 1, .max_plan_bytes = max_plan_bytes});
  std::vector<std::weak_ptr<const Plan>> plans;
  for (int64_t rows = 1000; rows < 1016; ++rows) {
    const Types types = {{DType::kFloat32, {rows, 64}}};
    EXPECT_OK(model->Prepare(types));
    plans.push_back(Must(model->PlanFor(types)));
  }
  return std::ranges::count(plans, false, &std::weak_ptr<const Plan>::expired);
}

TEST(PlanCache, IsBoundedByBytes) {
  EXPECT_EQ(PlansKept(Product(true), ModelOptions().max_plan_bytes), 16);
  EXPECT_EQ(PlansKept(Product(true), 0), 2);
}

TEST(PlanCache, CountsTheConstantsOfOneShapeAndNotTheSharedOnes) {
  TestGraph g;
  const ValueId x = g.Input({1000, 64});
  Open(g, x, 0, "rows");
  g.Output(g("MatMul", {x, g.Constant({64, 8192})}));
  EXPECT_EQ(PlansKept(g, 1 << 20), 16);
  const ValueId ones = g.graph().values.Add({"ones"}), mask = g.graph().values.Add({"mask"});
  const ValueId y = g.graph().values.Add({"y"});
  g.graph().nodes.Add({"", FindOp("Expand"), {}, {g.Scalar(1), g("Shape", {x})}, {ones}});
  g.graph().nodes.Add({"", FindOp("Trilu"), {}, {ones}, {mask}});  // 250 KiB for each shape.
  g.graph().nodes.Add({"", FindOp("Add"), {}, {x, mask}, {y}});
  g.Output(y);
  EXPECT_THAT(PlansKept(g, 1 << 20), testing::AnyOf(3, 4));
}

}  // namespace
}  // namespace memfit
