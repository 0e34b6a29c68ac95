// Graphs and plans, written in each encoding and read back.
#include <algorithm>
#include <functional>

#include "memfit/api/graph_file.h"
#include "memfit/base/file.h"
#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/cuda/cuda_target.h"
#include "memfit/tests/devices/simulated_device.h"
#include "memfit/tests/random_graph.h"
#include "memfit/tests/random_network.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

class SavingTest : public testing::TestWithParam<const char*> {
 protected:
  const std::string path = absl::StrCat(testing::TempDir(), "/saved.", GetParam());

  std::string Contents() const { return std::string(Must(ReadFile(path))); }

  std::unique_ptr<Model> SaveAndLoad(const Plan& plan, ModelOptions options = {}) const {
    CHECK_OK(WritePlan(plan, path));
    return Must(Model::Load(path, std::move(options)));
  }

  // Saves a plan of `g` at `path`, and expects `target` to restore it without planning. Returns the
  // restored plan.
  Plan ExpectRestored(TestGraph& g, const Target& target, const PlanOptions& options = {}) const {
    // Reading a graph merges its equal constants, so the plan is made of a graph that has been
    // read.
    CHECK_OK(WriteGraph(g.graph(), path));
    const Plan made = Must(MakePlan(Must(ReadGraphFile(path)).graph, target, options));
    CHECK_OK(WritePlan(made, path));
    const GraphFile file = Must(ReadGraphFile(path));
    RestoredPlan restored = Must(RestorePlan(*file.plan, file.graph, target, options));
    EXPECT_EQ(restored.reuse, Reuse::kAll);
    EXPECT_EQ(restored.plan.peak_after_pass, made.peak_after_pass);
    EXPECT_TRUE(std::ranges::equal(restored.plan.steps, made.steps, {}, &Step::kernel_kind,
                                   &Step::kernel_kind));
    return std::move(restored.plan);
  }

  // Expects the plan at `path` to be used, and to give the same bits as a fresh plan of `g`.
  void ExpectRunsLikeFresh(const TestGraph& g, const ModelOptions& options) const {
    const std::unique_ptr<Model> model = Must(Model::Load(path, options));
    EXPECT_FALSE(model->planned_again());
    ExpectSameBits(Must(model->Run(g.inputs())), Must(ModelOf(g, options)->Run(g.inputs())));
  }
};

INSTANTIATE_TEST_SUITE_P(, SavingTest, testing::Values("binpb", "txtpb", "json"),
                         [](const auto& each) { return each.param; });

TEST_P(SavingTest, AGraphGivesTheSameBitsAndTheSameFile) {
  ForSeeds(20, [&](TestGraph& g) {
    AddRandomNodes(g, 25);
    ASSERT_OK(WriteGraph(g.graph(), path));
    const std::string first = Contents();
    const std::unique_ptr<Model> model = Must(Model::Load(path, {.threads = 1}));
    ExpectSameBits(Must(model->Run(g.inputs())), Must(ModelOf(g, {.threads = 1})->Run(g.inputs())));
    ASSERT_OK(WriteGraph(model->graph(), path));
    EXPECT_EQ(Contents(), first);
  });
}

TEST_P(SavingTest, ConstantsOfEveryTypeKeepTheirBits) {
  // Bytes of 0xff are NaNs with a payload, and the largest unsigned integers.
  TestGraph g;
  for (const DType dtype : kDTypes) {
    for (const int64_t count : {0, 1, 3, 100}) {
      for (const char byte : {'\x00', '\x01', '\x80', '\x7f', '\xff'}) {
        const TensorType type{dtype, {count}};
        const absl::Cord bytes(
            std::string(type.stored_bytes(), dtype == DType::kBool ? byte & 1 : byte));
        g.Output(g.graph().values.Add({.name = "c", .constant = Must(MakeConstant(type, bytes))}));
      }
    }
  }
  ASSERT_OK(WriteGraph(g.graph(), path));
  ExpectSameBits(Must(Must(Model::Load(path))->Run({})), Must(ModelOf(g)->Run({})));
}

TEST_P(SavingTest, ARestoredPlanIsUsedAndGivesTheSameBits) {
  ForSeeds(30, [&](TestGraph& g) {
    AddRandomNodes(g, 25);
    const MemoryMode mode = kMemoryModes[g.Between(0, 3)];
    const Outcome made = RunRepeatedly(*ModelOf(g, {.threads = 1, .memory = mode}), g.inputs());
    ASSERT_TRUE(made.plan);
    const std::unique_ptr<Model> model = SaveAndLoad(*made.plan);
    const std::string first = Contents();
    EXPECT_FALSE(model->planned_again());
    const Outcome restored = RunRepeatedly(*model, g.inputs());
    ASSERT_TRUE(restored.plan);
    ExpectSameBits(restored.outputs, made.outputs);
    ASSERT_OK(WritePlan(*restored.plan, path));
    EXPECT_EQ(Contents(), first);
  });
}

TEST_P(SavingTest, ASavedPlanIsRestoredWithoutPlanning) {
  const CpuTarget target(1);
  ForSeeds(12, [&](TestGraph& g) {
    const int family = g.Between(0, 2);
    if (family == 0) AddRandomNodes(g, 25);
    if (family == 1) AddRandomImageNetwork(g);
    if (family == 2) AddRandomTransformer(g);
    const PlanOptions options{.memory = kMemoryModes[g.Between(0, 3)], .goal = Goal::kMemory};
    ExpectRestored(g, target, options);
    const auto fresh = ModelOf(g, {.threads = 1, .memory = options.memory, .goal = options.goal});
    ExpectSameBits(Must(Must(Model::Load(path))->Run(g.inputs())), Must(fresh->Run(g.inputs())));
  });
}

TEST_P(SavingTest, APlanForAGpuIsRestoredWithoutPlanning) {
  constexpr Place kGpu{DeviceKind::kCuda, 0};
  const CudaTarget target(1, /*tf32=*/false);
  ForSeeds(6, [&](TestGraph& g) {
    if (g.OneIn(2)) {
      AddRandomImageNetwork(g);
    } else {
      AddRandomTransformer(g);
    }
    const Plan plan = ExpectRestored(g, target);
    EXPECT_GT(std::ranges::count(plan.steps, KernelKind::kCuda, &Step::kernel_kind), 0);
    const ModelOptions options{.threads = 1, .device = kGpu};
    ASSERT_OK(options.executor.context->AddDevice(SimulatedDevice::Create(0, kGpu)));
    ExpectRunsLikeFresh(g, options);
  });
}

// The deferred graph's own plan is never saved, since it depends on the data of a run.
TEST_P(SavingTest, APlanWithADeferredGraphIsRestoredWithoutPlanning) {
  TestGraph g;
  const ValueId product = g("MatMul", {g.Input({4, 8}), g.Constant({8, 6})});
  const ValueId shape = g.Input({2}, Numbers{3, 8}, DType::kInt64);
  g.Output(g("Softmax", {g.Reshape(product, {3, 8})}));
  Node& reshape = g.graph().nodes[NodeId(1)];
  reshape.attributes.Erase("shape");
  reshape.inputs = {product, shape};
  const Plan plan = ExpectRestored(g, CpuTarget(1));
  EXPECT_FALSE(plan.steps.empty());
  EXPECT_NE(plan.deferred_graph, nullptr);
  ExpectRunsLikeFresh(g, {.threads = 1});
}

TEST_P(SavingTest, APlanWithCustomKernelsIsRestoredUnlessTheirWorkspacesDiffer) {
  TestGraph g;
  g.Output(g("Softmax", {g.Opaque({g("Neg", {g.Input({8})})}, {DType::kFloat32, {8}})}));
  g.graph().nodes[NodeId(1)].attributes.Set("kernel", "copy");
  const auto kernels = [](int64_t workspace_bytes) {
    const auto copy = [](const Call& call, const Launch& launch) {
      std::copy_n(launch.inputs[0], call.outputs[0].type.bytes(), launch.outputs[0]);
      return absl::OkStatus();
    };
    const auto workspaces = [=](const Call&) { return std::vector<Workspace>{{workspace_bytes}}; };
    return CustomKernels{{"copy", {.cpu = copy, .workspaces = workspaces}}};
  };
  const Plan plan = ExpectRestored(g, *WithKernels(std::make_unique<CpuTarget>(1), kernels(64)));
  EXPECT_EQ(std::ranges::count(plan.steps, KernelKind::kCustom, &Step::kernel_kind), 1);
  ExpectRunsLikeFresh(g, {.threads = 1, .kernels = kernels(64)});
  EXPECT_TRUE(Must(Model::Load(path, {.kernels = kernels(4096)}))->planned_again());
}

class SavedPlanTest : public SavingTest {
 protected:
  SavedPlanTest() {
    const ValueId x = g.Input({4}), a = g("Softmax", {x}), b = g("LogSoftmax", {x});
    g.graph().values[x].declared->shape = {{.symbol = "N"}};
    g.Output(g("Sub", {g("Softmax", {a}), g("Softmax", {b})}));
    g.Output(g("Add", {a, b}));  // So that not everything is done in place.
    plan = *RunRepeatedly(*ModelOf(g, {.threads = 1}), g.inputs()).plan;
  }

  TestGraph g;
  Plan plan;
};

INSTANTIATE_TEST_SUITE_P(, SavedPlanTest, testing::Values("binpb", "txtpb", "json"),
                         [](const auto& each) { return each.param; });

TEST_P(SavedPlanTest, ItsOwnOffsetsAreUsed) {
  for (Storage& storage : plan.storages) {
    if (storage.kind == StorageKind::kArena) storage.offset += 4096;
  }
  plan.arena_bytes[SpaceId(0)] += 4096;
  const Outcome outcome = RunRepeatedly(*SaveAndLoad(plan), g.inputs());
  ASSERT_TRUE(outcome.plan);
  EXPECT_EQ(outcome.plan->arena_bytes, plan.arena_bytes);
  ExpectClose(outcome.outputs, ReferenceOutputs(g));
}

TEST_P(SavedPlanTest, OtherShapesAndOptionsGetPlansOfTheirOwn) {
  const Tensor longer = TensorOf({DType::kFloat32, {9}}, Numbers(9, 1));
  EXPECT_EQ(NumbersOf(Must(SaveAndLoad(plan)->Run({longer}))[0]), Numbers(9, 0));
  EXPECT_TRUE(SaveAndLoad(plan, {.memory = MemoryMode::kDynamic})->planned_again());
  const std::unique_ptr<Model> model = SaveAndLoad(plan, {.bindings = {{"N", 9}}});
  EXPECT_TRUE(model->planned_again());
  EXPECT_EQ(Must(model->InputTypes()), Types{longer.type()});
}

TEST_P(SavedPlanTest, ClashingOffsetsAreRefused) {
  plan = *RunRepeatedly(*ModelOf(g, {.memory = MemoryMode::kNoReuse}), g.inputs()).plan;
  for (Storage& storage : plan.storages) storage.offset = 0;
  ASSERT_OK(WritePlan(plan, path));
  EXPECT_THAT(Model::Load(path), testing::AllOf(FailsWith(path), FailsWith("over its bytes")));
}

TEST_P(SavedPlanTest, ARewiredSourceIsPlannedAgain) {
  std::ranges::reverse(g.graph().nodes[NodeId(4)].inputs);
  plan.source = g.Share();
  const std::unique_ptr<Model> model = SaveAndLoad(plan);
  EXPECT_TRUE(model->planned_again());
  ExpectClose(Must(model->Run(g.inputs())), ReferenceOutputs(g));
}

TEST_P(SavedPlanTest, ADamagedFileIsRefusedOrRunsSoundly) {
  ASSERT_OK(WritePlan(plan, path));
  const std::string whole = Contents();
  int refused = 0;
  ForSeeds(300, [&](TestGraph& random) {
    std::string damaged = whole;
    // In text, only a change to a number gets past the parser.
    const bool binary = path.ends_with("binpb");
    size_t at = random.Between(0, std::ssize(whole) - 1);
    if (!binary) at = std::min(whole.find_first_of("0123456789", at), whole.size() - 1);
    damaged[at] =
        binary ? random.OneOf({0, 1, 2, 3, 127, 255}) : random.OneOf({'0', '1', '2', '9'});
    if (random.OneIn(10)) damaged.resize(at);
    ASSERT_OK(WriteFile(path, absl::Cord(damaged)));
    const absl::StatusOr<std::unique_ptr<Model>> model = Model::Load(path);
    if (!model.ok()) {
      ++refused;
      EXPECT_THAT(model, FailsWith(path));
    } else if (const auto outputs = (*model)->Run(g.inputs()); outputs.ok()) {
      const auto oracle =
          Must(Model::Create({Must(ReadGraphFile(path)).graph}, {.reference = true}));
      ExpectClose(*outputs, Must(oracle->Run(g.inputs())));
    }
  });
  EXPECT_GT(refused, 100);
}

// The CPU's kernels, changed by `edit` as if they were another machine's. It counts the calls.
class EditedTarget : public Target {
 public:
  absl::StatusOr<KernelChoice> Choose(Call& call) const override {
    ++calls;
    KernelChoice choice = Must(cpu_.Choose(call));
    if (edit) edit(call, choice);
    return choice;
  }
  absl::StatusOr<std::vector<Literal>> Evaluate(const Graph& graph, const Node& node,
                                                Arguments arguments) const override {
    return cpu_.Evaluate(graph, node, arguments);
  }
  bool HasKernel(const Op& op) const override { return cpu_.HasKernel(op); }
  int threads() const override { return thread_count; }

  std::function<void(Call&, KernelChoice&)> edit;
  int thread_count = 1;
  mutable int calls = 0;

 private:
  const CpuTarget cpu_{1};
};

// The plan has a step that packs its weights, and steps that work in place.
class RestoreTest : public testing::Test {
 protected:
  RestoreTest() {
    const ValueId product = g("MatMul", {g.Input({32, 64}), weights});
    const ValueId leaky = g("LeakyRelu", {product}, {{"alpha", 0.5f}});
    g.Output(g("Softmax", {g("Sub", {leaky, number})}));
    saved = Must(MakePlan(g.Share(), target, options));
  }

  // Restores `saved` for the graph, the target and the options as they are by then.
  Reuse Restored() { return Must(RestorePlan(saved, g.Share(), target, options)).reuse; }

  TestGraph g;
  const ValueId weights = g.Constant({64, 64}), number = g.Scalar(2);
  EditedTarget target;
  PlanOptions options{.goal = Goal::kMemory, .without = {Pass::kTiling}};
  Plan saved;
};

TEST_F(RestoreTest, AsksOnceForEachStepsKernel) {
  target.calls = 0;
  EXPECT_EQ(Restored(), Reuse::kAll);
  EXPECT_EQ(target.calls, saved.steps.size());
}

TEST_F(RestoreTest, APlanOfAnotherWriterKeepsOnlyItsOffsets) {
  ++*saved.digest;
  EXPECT_EQ(Restored(), Reuse::kOffsets);
  saved.digest.reset();
  EXPECT_EQ(Restored(), Reuse::kOffsets);
}

TEST_F(RestoreTest, OtherOptionsOrThreadsArePlannedAnew) {
  const PlanOptions same = options;
  for (const auto change : std::initializer_list<void (*)(PlanOptions&)>{
           [](PlanOptions& other) { other.memory = MemoryMode::kDynamic; },
           [](PlanOptions& other) { other.goal = Goal::kSpeed; },
           [](PlanOptions& other) { other.budget = 1 << 30; },
           [](PlanOptions& other) { other.optimize = false; },
           [](PlanOptions& other) { other.without.insert(Pass::kOrdering); }}) {
    change(options);
    EXPECT_NE(Restored(), Reuse::kAll);
    options = same;
  }
  target.thread_count = 2;
  EXPECT_NE(Restored(), Reuse::kAll);
}

TEST_F(RestoreTest, OtherKernelsArePlannedAnew) {
  for (const auto edit : std::initializer_list<void (*)(Call&, KernelChoice&)>{
           [](Call&, KernelChoice& choice) { choice.name += "2"; },
           [](Call&, KernelChoice& choice) { choice.workspaces.push_back({64}); },
           [](Call&, KernelChoice& choice) { choice.may_overwrite.clear(); },
           [](Call&, KernelChoice& choice) {
             if (choice.packed) choice.packed->format += "2";
           },
           [](Call& call, KernelChoice&) {
             if (&call.op() != &CopyOp()) call.outputs[0].strides = {1, 32};
           }}) {
    target.edit = edit;
    EXPECT_EQ(Restored(), Reuse::kNothing);
  }
}

TEST_F(RestoreTest, AnEditedSourceIsPlannedAnew) {
  const Graph same = g.graph();
  g.graph().nodes[NodeId(1)].attributes.Set("alpha", 0.25f);
  EXPECT_EQ(Restored(), Reuse::kNothing);
  g.graph() = same;
  std::ranges::reverse(g.graph().nodes[NodeId(2)].inputs);
  EXPECT_EQ(Restored(), Reuse::kNothing);
  for (const ValueId id : {weights, number}) {
    g.graph() = same;
    ConstantPtr& constant = g.graph().values[id].constant;
    constant = MakeFloats(constant->type, Numbers(constant->type.elements(), 3));
    EXPECT_NE(Restored(), Reuse::kAll);
  }
}

TEST_F(RestoreTest, AnEditedBoundGraphIsPlannedAnew) {
  const Plan same = saved;
  for (Node& node : saved.graph.nodes) {
    if (node.attributes.Has("alpha")) node.attributes.Set("alpha", 0.25f);
  }
  EXPECT_EQ(Restored(), Reuse::kNothing);
  for (const ValueId id : same.graph.values.ids()) {
    if (!same.graph.values[id].constant) continue;
    saved = same;
    ConstantPtr& constant = saved.graph.values[id].constant;
    constant = MakeFloats(constant->type, Numbers(constant->type.elements(), 3));
    EXPECT_EQ(Restored(), Reuse::kNothing);
  }
}

}  // namespace
}  // namespace memfit
