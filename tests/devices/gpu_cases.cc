#include "memfit/tests/devices/gpu_cases.h"

#include <thread>

#include "absl/strings/str_split.h"
#include "memfit/kernels/cuda/gpu_device.h"
#include "memfit/tests/random_graph.h"

namespace memfit {

using testing::HasSubstr;
using testing::Not;

ModelOptions OptionsFor(const std::shared_ptr<Device>& device, MemoryMode memory) {
  ModelOptions options{.threads = 1, .memory = memory, .device = kGpu};
  CHECK_OK(options.executor.context->AddDevice(device));
  return options;
}

void ScatterNodes(TestGraph& graph, int odds) {
  const bool streams = graph.OneIn(2);
  for (Node& node : graph.graph().nodes) {
    if (graph.OneIn(odds)) node.device = NodeDevice::kCpu;
    if (streams && graph.OneIn(3)) node.stream = graph.Between(1, 2);
  }
}

void AddWideConcat(TestGraph& graph, int parts) {
  Values inputs(parts);
  for (ValueId& input : inputs) input = graph.Input({3, graph.Between(1, 3), 2});
  graph.Output(graph("Concat", inputs, {{"axis", 1}}));
}

void AddSmallNetwork(TestGraph& g, DType dtype) {
  const auto weights = [&](Shape shape, double limit) {
    return g("Cast", {g.Constant(std::move(shape), -limit, limit)},
             {{"to", static_cast<int64_t>(dtype)}});
  };
  const auto convolve = [&](ValueId x, int64_t inputs, int64_t group) {
    return g("Conv", {x, weights({16, inputs, 3, 3}, 0.2), weights({16}, 1)},
             {{"pads", Ints{1, 1, 1, 1}}, {"group", group}});
  };
  const auto linear = [&](ValueId x) {
    return g("Add", {g("MatMul", {x, weights({16, 16}, 0.4)}), weights({16}, 1)});
  };
  const auto heads = [&](ValueId x, Ints order) {
    return g("Transpose", {g.Reshape(linear(x), {1, 36, 2, 8})}, {{"perm", std::move(order)}});
  };
  ValueId x = g("Relu", {convolve(g.Input({1, 3, 12, 12}, dtype), 3, 1)});
  x = g("Relu", {g("Add", {convolve(g("HardSwish", {convolve(x, 1, 16)}), 16, 1), x})});
  x = g("MaxPool", {x}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  x = g("Transpose", {g.Reshape(x, {1, 16, 36})}, {{"perm", Ints{0, 2, 1}}});
  const ValueId normal = g("LayerNormalization", {x, weights({16}, 1), weights({16}, 1)});
  const ValueId mixed =
      g("Attend",
        {heads(normal, {0, 2, 1, 3}), heads(normal, {0, 2, 3, 1}), heads(normal, {0, 2, 1, 3})},
        {{"scale", 0.35f}, {"causal", 0}});
  x = g("Add",
        {x, linear(g.Reshape(g("Transpose", {mixed}, {{"perm", Ints{0, 2, 1, 3}}}), {1, 36, 16}))});
  g.Output(x);
  x = g("ReduceMean", {g("Gelu", {linear(x)})}, {{"axes", Ints{1}}, {"keepdims", 0}});
  g.Output(
      g("Softmax", {g("Gemm", {x, weights({10, 16}, 0.4), weights({10}, 1)}, {{"transB", 1}})}));
}

void GpuCases::SetUp() {
  const absl::Status status = GetParam()(0).status();
  if (absl::IsUnavailable(status)) GTEST_SKIP() << status.message();
  ASSERT_OK(status);
}

std::string GpuCases::Check(TestGraph& graph, const Tolerance& tolerance, bool tf32) {
  std::vector<Outcome> outcomes;
  for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
    const std::shared_ptr<Device> gpu = NewGpu(graph.Between(0, 1 << 30));
    ModelOptions options = OptionsFor(gpu, mode);
    options.tf32 = tf32;
    outcomes.push_back(RunRepeatedly(*ModelOf(graph, options), graph.inputs()));
    declines_ += dynamic_cast<cuda::GpuDevice&>(*gpu).declines();
    if (outcomes.back().plan == nullptr) return "";
  }
  const std::string kernels = KernelsOf(*outcomes[0].plan);
  SCOPED_TRACE(kernels);
  ExpectSameBits(outcomes[1].outputs, outcomes[0].outputs);
  ExpectClose(outcomes[0].outputs, ReferenceOutputs(graph), tolerance);
  return kernels;
}

std::string GpuCases::CheckOnGpu(TestGraph& graph, const Tolerance& tolerance) {
  const std::string kernels = Check(graph, tolerance);
  for (const std::string_view name : absl::StrSplit(kernels, ' ')) {
    EXPECT_TRUE(name.starts_with("cu") || name == "cpu/copy" || name == "cpu/nothing") << kernels;
  }
  return kernels;
}

namespace {

// Rounding errors follow the size of the values on the way, which is near 1.
constexpr Tolerance kRounding = {.absolute = 1e-5, .of_largest = 2e-5};

TEST_P(GpuCases, RandomGraphsRunOnTheGpuAlone) {
  ForSeeds(100, [&](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 40));
    CheckOnGpu(g, kRounding);
  });
}

TEST_P(GpuCases, RandomGraphsAcrossDevicesAndStreams) {
  ForSeeds(100, [&](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 40));
    ScatterNodes(g, 4);
    Check(g, kRounding);
  });
}

TEST_P(GpuCases, ANetworkInEachPrecision) {
  TestGraph single, half;
  AddSmallNetwork(single, DType::kFloat32);
  AddSmallNetwork(half, DType::kFloat16);
  EXPECT_THAT(CheckOnGpu(single), testing::AllOf(HasSubstr("cuda/tiles"), HasSubstr("cuda/attend"),
                                                 HasSubstr("cuda/convolution")));
  // Both keep eleven bits, and some twenty layers round.
  const auto both = testing::AllOf(HasSubstr("cudnn/convolution"), HasSubstr("cublas/product"));
  EXPECT_THAT(CheckOnGpu(half, {.of_largest = 1e-2}), both);
  EXPECT_THAT(Check(single, {.of_largest = 1e-2}, /*tf32=*/true), both);
  EXPECT_EQ(declines_, 0) << "plain kernels ran in place of cuBLASLt or cuDNN";
}

TEST_P(GpuCases, ANodeWithNoKernelRunsOnTheHost) {
  TestGraph g;
  const ValueId sums = g("CumSum", {g("Exp", {g.Input({4, 9})})}, {{"axis", 1}});
  g.Output(g("Log", {sums}));
  EXPECT_THAT(Check(g),
              testing::ContainsRegex("cuda/download [a-z]+/[A-Za-z]+ cpu/copy cuda/upload"));
  g.graph().nodes[NodeId(1)].device = NodeDevice::kCuda;
  EXPECT_THAT(ModelOf(g, OptionsFor(NewGpu()))->Run(g.inputs()),
              FailsWith("it is pinned to CUDA, which has no kernel for it"));
}

TEST_P(GpuCases, APinOutlastsPatternsAndGetsTheHostsOwnKernels) {
  TestGraph g;
  const ValueId image = g("Conv", {g.Input({1, 2, 4, 4}), g.Constant({2, 2, 1, 1})});
  const ValueId scaled = g("Mul", {image, g.Constant({2, 1, 1})});
  g.Output(g("Gemm", {g("Flatten", {scaled}), g.Constant({32, 3})}));
  for (Node& node : g.graph().nodes) {
    if (node.op->name == "Conv" || node.op->name == "Gemm") node.device = NodeDevice::kCpu;
  }
  EXPECT_THAT(Check(g), testing::AllOf(HasSubstr("cuda/map"),
                                       Not(testing::ContainsRegex("tiles|cublas|reference"))));
}

TEST_P(GpuCases, ABudgetIsKeptByTilesAndSmallerWorkspaces) {
  TestGraph g;
  ValueId x = g.Input({1, 2, 48, 32});
  for (const Shape& filters : {Shape{32, 2, 3, 3}, Shape{2, 32, 3, 3}}) {
    x = g("Relu", {g("Conv", {x, g.Constant(filters, -0.2, 0.2)}, {{"pads", Ints{1, 1, 1, 1}}})});
  }
  g.Output(x);
  ModelOptions options = OptionsFor(NewGpu());
  options.budget =
      FiguresOf(*RunRepeatedly(*ModelOf(g, options), g.inputs()).plan).working_bytes / 3;
  const Outcome outcome = RunRepeatedly(*ModelOf(g, options), g.inputs());
  ASSERT_TRUE(outcome.plan);
  EXPECT_LE(FiguresOf(*outcome.plan).working_bytes, *options.budget);
  ExpectClose(outcome.outputs, ReferenceOutputs(g));
}

TEST_P(GpuCases, RandomGraphsInTheirSmallestPlans) {
  ForSeeds(40, [&](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 30));
    for (Node& node : g.graph().nodes)
      node.device = g.OneIn(12) ? NodeDevice::kCpu : NodeDevice::kAny;
    ModelOptions options =
        OptionsFor(NewGpu(), g.OneOf({MemoryMode::kStatic, MemoryMode::kDynamic}));
    options.budget = 1;
    // The refusal names the least budget that would do.
    const std::string refusal(ModelOf(g, options)->Run(g.inputs()).status().message());
    if (const size_t at = refusal.find("would do is "); at != std::string::npos) {
      options.budget = std::stoll(refusal.substr(at + 12));
    }
    ExpectClose(RunRepeatedly(*ModelOf(g, options), g.inputs()).outputs, ReferenceOutputs(g),
                kRounding);
  });
}

TEST_P(GpuCases, ReplaysFollowNewInputsAndANewArena) {
  TestGraph g, other(1);
  AddSmallNetwork(g, DType::kFloat32);
  other.Input({1, 3, 12, 12});
  const auto reference = ModelOf(g, {.reference = true}), model = ModelOf(g, OptionsFor(NewGpu()));
  Arena second;
  for (int run = 0; run < 7; ++run) {
    const std::vector<Tensor>& inputs = (run % 2 == 0 ? g : other).inputs();
    std::vector<Tensor> outputs(2);
    const RunReport report =
        Must(model->Run(inputs, outputs, {.arena = run < 4 ? nullptr : &second}));
    EXPECT_EQ(report.replayed, run % 4 != 0) << run;
    ExpectClose(outputs, Must(reference->Run(inputs)));
  }
}

TEST_P(GpuCases, RecordingDoesNotAdvanceAState) {
  TestGraph g;
  const ValueId x = g.Input({2}, Numbers{1, 2}), sum = g("Add", {x, g.Input({2})});
  g.Output(sum);
  g.Output(sum);
  g.graph().states.push_back(MakeFloats({DType::kFloat32, {2}}, Numbers{0, 0}));
  const auto model = ModelOf(g, OptionsFor(NewGpu()));
  for (const double run : {1, 2, 3, 4}) {
    EXPECT_EQ(NumbersOf(Must(model->Run({g.inputs()[0]}))[0]), (Numbers{run, 2 * run}));
  }
}

TEST_P(GpuCases, TensorsCanStayOnTheDevice) {
  TestGraph up, down;
  for (TestGraph* g : {&up, &down}) {
    const ValueId x = g->Input({3}, Numbers{1, 2, 3}), y = g->operator()("Add", {x, x});
    g->Output(y);
    g->graph().values[g == &up ? y : x].space = g->graph().spaces.Add({.name = "cuda"});
  }
  const ModelOptions options = OptionsFor(NewGpu());
  const auto first = ModelOf(up, options), second = ModelOf(down, options);
  std::vector<std::vector<Tensor>> kept;  // So that each lies at a new address.
  for (const double x : {1, 2, 3}) {
    kept.push_back(Must(first->Run({TensorOf({DType::kFloat32, {3}}, {x, 0, -x})})));
    EXPECT_EQ(kept.back()[0].place(), kGpu);
    for (int run = 0; run < 3; ++run) {
      EXPECT_EQ(NumbersOf(Must(second->Run(kept.back()))[0]), (Numbers{4 * x, 0, -4 * x}));
    }
  }
  EXPECT_THAT(second->Run(down.inputs()), FailsWith("expected a tensor on cuda:0"));
}

TEST_P(GpuCases, ABadIndexFailsItsRunAlone) {
  TestGraph g;
  g.Output(g("Gather", {g.Constant({3}, Numbers{5, 6, 7}), g.Input({2}, DType::kInt64)}));
  const auto model = ModelOf(g, OptionsFor(NewGpu()));
  const auto run = [&](double index) {
    return model->Run({TensorOf({DType::kInt64, {2}}, {0, index})});
  };
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT(run(3), FailsWith("the index 3 is out of range for an axis of 3"));
    EXPECT_EQ(NumbersOf(Must(run(-1))[0]), (Numbers{5, 7}));
  }
}

TEST_P(GpuCases, AShapeCanDependOnWhatTheGpuComputed) {
  TestGraph g;
  const ValueId found = g("NonZero", {g("Relu", {g.Input({5}, Numbers{1, -1, 2, -2, 3})})});
  g.Output(g("Add", {found, found}));
  EXPECT_EQ(NumbersOf(Must(ModelOf(g, OptionsFor(NewGpu()))->Run(g.inputs()))[0]),
            (Numbers{0, 4, 8}));
}

// Refuses blocks from a size up.
struct Choosy final : Allocator {
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override {
    // The device itself refuses, so that it has an error to forget.
    return upstream->Allocate(bytes < refused ? bytes : int64_t{1} << 50, alignment);
  }
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override {
    upstream->Free(data, bytes, alignment);
  }

  std::shared_ptr<Allocator> upstream;
  int64_t refused = kNoLimit;
};

TEST_P(GpuCases, ARefusedArenaFallsBackWithTheSameBits) {
  TestGraph g;
  AddSmallNetwork(g, DType::kFloat32);
  const std::shared_ptr<Device> gpu = NewGpu();
  const auto choosy = std::make_shared<Choosy>();
  choosy->upstream = gpu->memory();
  const ModelOptions options{.threads = 1, .device = kGpu};
  ASSERT_OK(options.executor.context->AddDevice(gpu, {.allocator = choosy}));
  const auto model = ModelOf(g, options);
  choosy->refused = std::ranges::max(Must(model->PlanFor(Must(model->InputTypes())))->arena_bytes);
  std::vector<Tensor> outputs(2), again(2);
  EXPECT_TRUE(Must(model->Run(g.inputs(), outputs)).fell_back());
  choosy->refused = kNoLimit;
  EXPECT_EQ(Must(model->Run(g.inputs(), again)).memory, MemoryUse::kStatic);
  ExpectSameBits(outputs, again);
}

TEST_P(GpuCases, ACustomKernelRunsWhereItHasAFunction) {
  TestGraph g;
  const ValueId x = g.Input({3, 5});
  const ValueId kept = g.Opaque({g("Neg", {x})}, {DType::kFloat32, {3, 5}});
  g.graph().nodes[NodeId(1)].attributes.Set("kernel", "keep");
  g.Output(g("Neg", {kept}));
  const auto through_workspace = [](const Call& call, const Launch& launch) {
    const int64_t bytes = call.outputs[0].type.bytes();
    const absl::Status status = launch.stream->Copy(launch.workspaces[0], launch.inputs[0], bytes);
    return status.ok() ? launch.stream->Copy(launch.outputs[0], launch.workspaces[0], bytes)
                       : status;
  };
  for (const bool on_gpu : {false, true}) {
    ModelOptions options = OptionsFor(NewGpu());
    CustomKernel& kernel = options.kernels["keep"];
    kernel.workspaces = [](const Call& call) {
      return std::vector<Workspace>{{call.outputs[0].type.bytes()}};
    };
    int device_calls = 0;
    kernel.cpu = through_workspace;
    if (on_gpu) {
      kernel.cuda = [&](const Call& call, const Launch& launch, void* stream) {
        device_calls += stream != nullptr;
        return through_workspace(call, launch);
      };
    }
    const auto model = ModelOf(g, options);
    for (int run = 0; run < 3; ++run) ExpectSameBits(Must(model->Run(g.inputs())), g.inputs());
    EXPECT_EQ(device_calls > 0, on_gpu);
  }
}

TEST_P(GpuCases, ThreadsThatShareAModelGetTheSameBits) {
  TestGraph g;
  AddSmallNetwork(g, DType::kFloat32);
  for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
    const auto model = ModelOf(g, OptionsFor(NewGpu(), mode));
    const std::vector<Tensor> expected = Must(model->Run(g.inputs()));
    std::vector<std::jthread> callers(3);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int run = 0; run < 4; ++run) ExpectSameBits(Must(model->Run(g.inputs())), expected);
      });
    }
  }
}

}  // namespace
}  // namespace memfit
