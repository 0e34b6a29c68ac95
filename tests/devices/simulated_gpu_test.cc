// Runs the CUDA target on the simulated GPU. It also tests what only a simulator can show, such as
// how often the host waits and that every event is needed.
#include <random>
#include <set>

#include "memfit/kernels/cuda/grids/grid.h"
#include "memfit/tests/devices/gpu_cases.h"
#include "memfit/tests/devices/simulated_device.h"
#include "memfit/tests/random_graph.h"
#include "memfit/tests/random_quantized.h"

namespace memfit {
namespace {

INSTANTIATE_TEST_SUITE_P(Simulated, GpuCases, testing::Values([](uint32_t seed) {
                           return SimulatedDevice::Create(seed, kGpu);
                         }));

constexpr MemoryMode kBothModes[] = {MemoryMode::kStatic, MemoryMode::kDynamic};
constexpr uint32_t kOrders = 6;

// A prepared model on a simulated GPU of its own.
struct Simulation {
  Simulation(const TestGraph& graph, MemoryMode memory, uint32_t order = 0)
      : gpu(SimulatedDevice::Create(order, kGpu)), model(ModelOf(graph, OptionsFor(gpu, memory))) {
    const Types types = Must(model->InputTypes());
    CHECK_OK(model->Prepare(types));
    plan = Must(model->PlanFor(types));
  }

  // Runs it, and returns what that run alone has counted.
  SimulatedDevice::Counts Run(const std::vector<Tensor>& inputs) {
    const SimulatedDevice::Counts before = gpu->counts();
    outputs.assign(plan->graph.outputs.size(), Tensor());
    report = Must(model->Run(inputs, outputs));
    const SimulatedDevice::Counts after = gpu->counts();
    return {after.host_waits - before.host_waits, after.pageable_copies - before.pageable_copies,
            after.launches - before.launches, after.allocations - before.allocations};
  }

  std::shared_ptr<SimulatedDevice> gpu;
  std::unique_ptr<Model> model;
  std::shared_ptr<const Plan> plan;
  std::vector<Tensor> outputs;
  RunReport report;
};

// Returns the launches of the first run.
int64_t ExpectOneWaitARun(const TestGraph& graph) {
  const std::vector<Tensor> expected = ReferenceOutputs(graph);
  int64_t launches = 0;
  for (const MemoryMode mode : kBothModes) {
    Simulation simulation(graph, mode);
    for (int run = 0; run < 3; ++run) {
      const SimulatedDevice::Counts counts = simulation.Run(graph.inputs());
      EXPECT_EQ(counts.host_waits, 1);
      EXPECT_EQ(counts.pageable_copies, 0);
      EXPECT_EQ(simulation.report.replayed, mode == MemoryMode::kStatic && run > 0);
      if (mode == MemoryMode::kStatic) {
        EXPECT_EQ(counts.allocations > 0, run == 0) << counts.allocations << " in run " << run;
      }
      if (run == 0) launches = counts.launches;
      if (run == 2) {
        EXPECT_EQ(counts.launches, simulation.report.replayed ? 0 : launches);
      }
      ExpectClose(simulation.outputs, expected);
    }
  }
  return launches;
}

TEST(SimulatedGpu, AConcatOfAThousandInputsTakesEightLaunchesAndOneWait) {
  TestGraph g;
  AddWideConcat(g, 1000);
  EXPECT_EQ(ExpectOneWaitARun(g), 8);
}

TEST(SimulatedGpu, AWholeModelMakesOneWait) {
  TestGraph g;
  AddSmallNetwork(g, DType::kFloat32);
  ExpectOneWaitARun(g);
}

TEST(SimulatedGpu, TheHostsNodesAddAWaitOnlyBetweenTheGpus) {
  for (const int pinned : {0, 1, 2}) {
    TestGraph g;
    g.Output(g("Sin", {g("Cos", {g("Exp", {g.Input({8})})})}));
    g.graph().nodes[NodeId(pinned)].device = NodeDevice::kCpu;
    for (const MemoryMode mode : kBothModes) {
      Simulation simulation(g, mode);
      for (int run = 0; run < 3; ++run)
        EXPECT_EQ(simulation.Run(g.inputs()).host_waits, pinned == 1 ? 2 : 1);
    }
  }
}

TEST(SimulatedGpu, QuantizedNodesStayOnTheHost) {
  int64_t products = 0;
  ForSeeds(4, [&](TestGraph& g) {
    g.Output(g("Neg", {AddRandomQuantizedNetwork(g)}));
    g.Output(AddRandomIntegerProduct(g));
    g.Output(g("Neg", {AddRandomMixedProduct(g, /*int8_activations=*/false)}));
    Simulation simulation(g, MemoryMode::kStatic);
    for (const Step& step : simulation.plan->steps) {
      for (const NodeId node : step.nodes) {
        const std::string_view op = simulation.plan->graph.nodes[node].op->name;
        if (!op.starts_with("Quantized") && !op.starts_with("Mixed")) continue;
        EXPECT_FALSE(step.kernel.starts_with("cu")) << op << " runs in " << step.kernel;
        ++products;
      }
    }
    EXPECT_GT(simulation.Run(g.inputs()).launches, 0);
    ExpectClose(simulation.outputs, ReferenceOutputs(g), {.absolute = 1e-5});
  });
  EXPECT_GE(products, 8);
}

TEST(SimulatedGpu, LaterUploadsAndEarlyDownloadsHaveTheirOwnStreams) {
  TestGraph g;
  const ValueId early = g("Exp", {g.Input({4, 4})});
  g.Output(early);
  g.Output(g("MatMul", {early, g.Input({4, 4})}));
  const Simulation simulation(g, MemoryMode::kStatic);
  std::string steps;
  for (const Step& step : simulation.plan->steps) {
    if (step.kernel.starts_with("cu")) absl::StrAppend(&steps, step.kernel, ":", step.stream, " ");
  }
  EXPECT_EQ(
      steps,
      "cuda/upload:0 cuda/upload:1 cuda/map:0 cuda/download:2 cublas/product:0 cuda/download:0 ");
}

// Earlier runs leave other numbers behind, so that a step which comes too early shows.
bool GivesUnderEveryOrder(
    const TestGraph& graph, MemoryMode mode, const std::vector<Tensor>& expected,
    const std::function<void(Simulation&)>& sabotage = [](Simulation&) {}) {
  std::vector<Tensor> zeros;
  for (const Tensor& input : graph.inputs())
    zeros.push_back(TensorOf(input.type(), Numbers(input.type().elements(), 0)));
  const auto same = [](const Tensor& a, const Tensor& b) {
    return std::ranges::equal(a.bytes(), b.bytes());
  };
  for (uint32_t order = 0; order < kOrders; ++order) {
    Simulation simulation(graph, mode, order);
    sabotage(simulation);
    for (int run = 0; run < 3; ++run) {
      const absl::StatusOr<std::vector<Tensor>> outputs =
          simulation.model->Run(run == 1 ? zeros : graph.inputs());
      if (!outputs.ok() || (run != 1 && !std::ranges::equal(*outputs, expected, same)))
        return false;
    }
  }
  return true;
}

std::vector<Tensor> AddScatteredNodes(TestGraph& graph) {
  AddRandomNodes(graph, 25);
  ScatterNodes(graph, 5);
  return Must(Simulation(graph, MemoryMode::kNoReuse).model->Run(graph.inputs()));
}

TEST(SimulatedGpu, GraphsAcrossDevicesGiveTheSameBitsUnderEveryOrder) {
  ForSeeds(30, [](TestGraph& g) {
    const std::vector<Tensor> expected = AddScatteredNodes(g);
    ExpectClose(expected, ReferenceOutputs(g), {.absolute = 1e-5, .of_largest = 2e-5});
    for (const MemoryMode mode : kBothModes) EXPECT_TRUE(GivesUnderEveryOrder(g, mode, expected));
  });
}

// A frame makes an event for the end of each stream, and then those of its steps. The stream cache
// makes its own during runs.
enum class EventKind { kJoin, kStep, kRelease };

void Lose(EventKind kind, bool to_host, Simulation& simulation) {
  std::set<int32_t> streams;
  for (const Step& step : simulation.plan->steps) {
    if (step.kernel.starts_with("cu")) streams.insert(step.stream);
  }
  const int64_t bounds[] = {0, std::ssize(streams), simulation.gpu->counts().events, kNoLimit};
  simulation.gpu->faults = {{bounds[int(kind)], bounds[int(kind) + 1]}, to_host};
}

TEST(SimulatedGpu, LosingAnyOneKindOfEventGivesAWrongResult) {
  const struct {
    const char* purpose;
    EventKind kind;
    bool to_host;
    MemoryMode mode;
  } losses[] = {
      {"joining the streams", EventKind::kJoin, false, MemoryMode::kStatic},
      {"a step's wait for another stream", EventKind::kStep, false, MemoryMode::kStatic},
      {"the host's wait for a download", EventKind::kStep, true, MemoryMode::kStatic},
      {"a freed block's next stream", EventKind::kRelease, false, MemoryMode::kDynamic},
      {"a freed block's return to its pool", EventKind::kRelease, true, MemoryMode::kDynamic},
  };
  for (const auto& loss : losses) {
    bool caught = false;
    for (int seed = 0; seed < 30 && !caught; ++seed) {
      TestGraph g(seed);
      const std::vector<Tensor> expected = AddScatteredNodes(g);
      caught = !GivesUnderEveryOrder(g, loss.mode, expected,
                                     std::bind_front(Lose, loss.kind, loss.to_host));
    }
    EXPECT_TRUE(caught) << loss.purpose;
  }
}

TEST(SimulatedGpu, OurOwnKernelsStandInWhereTheLibrariesDecline) {
  ForSeeds(40, [](TestGraph& g) {
    const DType dtype = g.OneIn(8) ? DType::kFloat16 : DType::kFloat32;
    dtype == DType::kFloat16 || g.OneIn(10) ? AddSmallNetwork(g, dtype) : AddRandomNodes(g, 40);
    Simulation simulation(g, MemoryMode::kStatic);
    simulation.gpu->faults.libraries_decline = true;
    ExpectClose(RunRepeatedly(*simulation.model, g.inputs()).outputs, ReferenceOutputs(g),
                {.absolute = 1e-5, .of_largest = dtype == DType::kFloat16 ? 1e-2 : 2e-5});
  });
}

TEST(SimulatedGpu, DeclinesAreCounted) {
  TestGraph g;
  g.Output(g("MatMul", {g.Input({4, 4}), g.Input({4, 4})}));
  for (const bool decline : {false, true}) {
    Simulation simulation(g, MemoryMode::kStatic);
    simulation.gpu->faults.libraries_decline = decline;
    simulation.Run(g.inputs());
    EXPECT_EQ(simulation.gpu->declines(), decline ? 1 : 0);
  }
}

TEST(SimulatedGpu, AFailedCaptureLeavesTheLaunchesAsTheyWere) {
  TestGraph g;
  AddSmallNetwork(g, DType::kFloat32);
  Simulation simulation(g, MemoryMode::kStatic);
  simulation.gpu->faults.captures_fail = true;
  for (int run = 0; run < 3; ++run) {
    simulation.Run(g.inputs());
    EXPECT_FALSE(simulation.report.replayed);
    ExpectClose(simulation.outputs, ReferenceOutputs(g));
  }
}

TEST(SimulatedGpu, ACaptureThatAnotherThreadSpoilsIsTriedAgain) {
  TestGraph g;
  AddSmallNetwork(g, DType::kFloat32);
  Simulation simulation(g, MemoryMode::kStatic);
  for (const bool spoiled : {false, true, false}) {
    simulation.gpu->faults.captures_fail = spoiled;
    simulation.Run(g.inputs());
    ExpectClose(simulation.outputs, ReferenceOutputs(g));
  }
  EXPECT_TRUE(simulation.report.replayed);
}

TEST(SimulatedGpu, PlansForOtherShapesShareTheWeights) {
  TestGraph g;
  const ValueId x = g.Input({2, 64});
  g.Output(g("MatMul", {x, g.Constant({64, 64})}));
  g.graph().values[x].declared.reset();
  const auto gpu = SimulatedDevice::Create(0, kGpu);
  const auto model = ModelOf(g, OptionsFor(gpu));
  for (const int64_t rows : {2, 3}) ASSERT_OK(model->Prepare(Types{{DType::kFloat32, {rows, 64}}}));
  EXPECT_EQ(model->weight_bytes(), 64 * 64 * 4);
  EXPECT_EQ(gpu->counts().pageable_copies, 1);
}

TEST(SimulatedGpu, AllTheWeightsTakeOneAllocation) {
  const auto allocations = [](int weights) {
    TestGraph g;
    ValueId x = g.Input({2, 8});
    for (int i = 0; i < weights; ++i) x = g("MatMul", {x, g.Constant({8, 8})});
    g.Output(x);
    return Simulation(g, MemoryMode::kStatic).gpu->counts().allocations;
  };
  EXPECT_EQ(allocations(9), allocations(1));
}

TEST(SimulatedGpu, WhatFillsAGpuGoesToTheLibraries) {
  for (const bool large : {false, true}) {
    TestGraph g;
    const int64_t side = large ? 800 : 100;
    g.Output(g("MatMul", {g.Input({side, 16}), g.Constant({16, side})}));
    g.Output(g("Conv", {g.Input({1, 1, side, side}), g.Constant({8, 1, 3, 3})}));
    const std::string kernels = KernelsOf(*Simulation(g, MemoryMode::kStatic).plan);
    for (const char* name : {"cublas/product", "cudnn/convolution"})
      EXPECT_EQ(kernels.find(name) != std::string::npos, large) << kernels;
  }
}

TEST(SimulatedGpu, ASavedPlanKeepsItsPinsAndServesTheHostToo) {
  ForSeeds(10, [](TestGraph& g) {
    const std::vector<Tensor> expected = AddScatteredNodes(g);
    const std::string path = testing::TempDir() + "gpu_plan.binpb";
    ASSERT_OK(WritePlan(*Simulation(g, MemoryMode::kAuto).plan, path));
    const auto on_gpu = Must(Model::Load(path, OptionsFor(SimulatedDevice::Create(0, kGpu))));
    EXPECT_FALSE(on_gpu->planned_again());
    EXPECT_TRUE(std::ranges::equal(on_gpu->graph().nodes, g.graph().nodes, {}, &Node::device,
                                   &Node::device));
    ExpectSameBits(Must(on_gpu->Run(g.inputs())), expected);
    ExpectClose(Must(Must(Model::Load(path))->Run(g.inputs())), expected,
                {.absolute = 1e-5, .of_largest = 2e-5});
  });
}

TEST(Divisor, AgreesWithDivisionOnBothSidesOfItsQuickRange) {
  std::mt19937_64 random(1);
  const auto near_a_power = [&] {
    const int64_t power = int64_t{1} << random() % 40;
    return std::max<int64_t>(random() % 2 == 0 ? power + 1 - random() % 3 : random() % power, 1);
  };
  for (int i = 0; i < 200'000; ++i) {
    const int64_t divisor = near_a_power(), number = near_a_power() - 1;
    int64_t quotient = number;
    ASSERT_EQ(cuda::Divisor::Of(divisor).DivMod(quotient), number % divisor);
    ASSERT_EQ(quotient, number / divisor) << number << " / " << divisor;
  }
}

}  // namespace
}  // namespace memfit
