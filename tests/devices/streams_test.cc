// Tests hand-made plans with several streams on the simulated device: the executor must honour
// their events, and the verifier must catch missing ones.
#include "memfit/planner/analysis/streams.h"

#include <algorithm>
#include <random>

#include "memfit/planner/verify/internal/races.h"
#include "memfit/tests/devices/simulated_device.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using testing::ElementsAre;

constexpr Place kDevice{DeviceKind::kCustom, 0};
constexpr Place kPinned{DeviceKind::kCustom, 0, true};
constexpr SpaceId kHostSpace(0), kDeviceSpace(1), kPinnedSpace(2);
constexpr uint32_t kOrders = 12;

// Builds plans whose arena is three planes: the host's, a simulated device's and a pinned one.
class DeviceBuilder : public PlanBuilder {
 public:
  explicit DeviceBuilder(MemoryMode memory) : PlanBuilder(memory) {
    plan.graph.spaces.Add({.name = "device"});
    plan.graph.spaces.Add({.name = "pinned"});
  }

  ValueId In(SpaceId space) { return Add(4, StorageKind::kArena, space); }
  SpaceId SpaceOf(ValueId value) const { return plan.graph.values[value].space; }

  ValueId Sum(int32_t stream, const std::vector<ValueId>& inputs, ValueId output, float scale = 1) {
    const Kernel sum = SumKernel(inputs, output, scale);
    const bool on_device = SpaceOf(output) == kDeviceSpace;
    AddStep(inputs, {output}, on_device ? OnSimulator(sum) : sum).stream = stream;
    return output;
  }

  ValueId Copy(int32_t stream, ValueId from, ValueId to) {
    AddStep({from}, {to}, [](const Launch& launch) {
      return launch.stream->Copy(launch.outputs[0], launch.inputs[0], 16);
    }).stream = stream;
    return to;
  }

  std::shared_ptr<Plan> FinishWithWaits() {
    AddWaits(plan);
    return Finish();
  }
};

// A prepared plan on a device of its own.
struct Simulation {
  Simulation(std::shared_ptr<const Plan> plan, const std::vector<Kernel>& kernels, uint32_t order)
      : device(SimulatedDevice::Create(order)) {
    CHECK_OK(options.context->AddDevice(device, {}, {.allocator = pinned}));
    executor = Must(Executor::Prepare(std::move(plan), kernels, {}, options));
  }

  // Every output, end to end.
  absl::StatusOr<std::vector<float>> Run(const std::vector<float>& x, const RunOptions& run = {}) {
    std::vector<Tensor> outputs(executor->plan().graph.outputs.size());
    MEMFIT_ASSIGN_OR_RETURN(report, executor->Run(std::vector{TensorOf(x)}, outputs, run));
    std::vector<float> all;
    for (const Tensor& output : outputs)
      std::ranges::copy(FloatsOf(output), std::back_inserter(all));
    return all;
  }

  std::shared_ptr<AuditedAllocator> pinned = std::make_shared<AuditedAllocator>();
  std::shared_ptr<SimulatedDevice> device;
  ExecutorOptions options{.places = {{"device", kDevice}, {"pinned", kPinned}}};
  std::unique_ptr<const Executor> executor;
  RunReport report;
};

// a = -x; a is downloaded on a second stream; b = 2x; c = 2b, which would fit a's bytes.
DeviceBuilder DelayedDownload(MemoryMode memory) {
  DeviceBuilder builder(memory);
  const ValueId x = builder.Copy(0, builder.Input(4), builder.In(kDeviceSpace));
  const ValueId a = builder.Sum(0, {x}, builder.In(kDeviceSpace), -1);
  builder.Copy(1, a, builder.Output(4));
  const ValueId b = builder.Sum(0, {x}, builder.In(kDeviceSpace), 2);
  builder.Copy(0, builder.Sum(0, {b}, builder.In(kDeviceSpace), 2), builder.Output(4));
  return builder;
}

int WrongOrders(const std::shared_ptr<Plan>& plan, const std::vector<Kernel>& kernels) {
  int wrong = 0;
  for (uint32_t order = 0; order < kOrders; ++order) {
    Simulation simulation(plan, kernels, order);
    const auto got = simulation.Run({1, -2, 3, -4});
    wrong += !got.ok() || *got != std::vector<float>{-1, 2, -3, 4, 4, -8, 12, -16};
  }
  return wrong;
}

TEST(Streams, ACopyStreamDoesNotRaceWithCompute) {
  for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
    DeviceBuilder builder = DelayedDownload(mode);
    const auto plan = builder.FinishWithWaits();
    EXPECT_OK(CheckRaces(*plan));
    EXPECT_EQ(WrongOrders(plan, builder.kernels), 0);

    Simulation simulation(plan, builder.kernels, 0);
    ASSERT_OK(simulation.Run({1, -2, 3, -4}));
    EXPECT_THAT(Must(simulation.Run({-1, 2, -3, 4})), ElementsAre(1, -2, 3, -4, -4, 8, -12, 16));
    EXPECT_EQ(simulation.device->host_waits(), 2) << "one for each run";
  }
}

TEST(Streams, AMissingEventIsCaughtByTheSimulatorAndTheVerifier) {
  DeviceBuilder builder = DelayedDownload(MemoryMode::kStatic);
  const auto plan = builder.FinishWithWaits();
  ASSERT_THAT(plan->steps[StepId(2)].waits, ElementsAre(StepId(1)));
  plan->steps[StepId(2)].waits.clear();
  EXPECT_GT(WrongOrders(plan, builder.kernels), 0);
  EXPECT_THAT(CheckRaces(*plan),
              FailsWith("step 2 on stream 1: value 'v2': no event separates it from step 1"));
}

TEST(Streams, ReuseByStepOrderAloneIsCaughtUnlessAnEventAllowsIt) {
  DeviceBuilder builder = DelayedDownload(MemoryMode::kStatic);
  const auto plan = builder.FinishWithWaits();
  const auto storage_of = [&](int step) -> Storage& {
    return plan->storages[plan->placements[plan->steps[StepId(step)].outputs[0]].storage];
  };
  const int64_t of_b = storage_of(3).offset;
  storage_of(3).offset = storage_of(1).offset;
  storage_of(4).offset = of_b;
  EXPECT_GT(WrongOrders(plan, builder.kernels), 0);
  EXPECT_THAT(CheckRaces(*plan), FailsWith("no event separates it from step 2 on stream 1"));
  plan->steps[StepId(3)].waits = {StepId(2)};
  EXPECT_EQ(WrongOrders(plan, builder.kernels), 0);
  EXPECT_OK(CheckRaces(*plan));
  plan->steps[StepId(3)].waits = {StepId(3)};
  EXPECT_THAT(CheckRaces(*plan), FailsWith("not earlier"));
  plan->steps[StepId(0)].stream = kMaxStreams;
  EXPECT_THAT(CheckRaces(*plan), FailsWith("the stream 64"));
}

// Sums on the device and the host, in place or not, and copies between them, on random streams. The
// oracle is each value's multiple of x.
struct RandomPlan {
  RandomPlan(uint32_t seed, MemoryMode memory) : random(seed), builder(memory) {
    const int32_t streams = 2 + random() % 3;
    live.push_back({builder.Input(4), 1});
    for (int i = 0; i < 30; ++i) Grow(random() % streams);
    for (int i = 0; i < 3; ++i) {
      const auto [value, multiple] = live[live.size() - 1 - i];
      builder.Copy(random() % streams, value, builder.Output(4));
      for (const float x : {1, -2, 3, -4}) expected.push_back(multiple * x);
    }
    plan = builder.FinishWithWaits();
  }

  size_t Pick() { return live.size() - 1 - random() % std::min<size_t>(live.size(), 5); }

  void Grow(int32_t stream) {
    const size_t index = Pick();
    const auto [a, multiple] = live[index];
    const auto [b, other] = live[Pick()];
    const SpaceId space = builder.SpaceOf(a);
    if (index == 0 || builder.SpaceOf(b) != space || random() % 8 == 0) {
      const SpaceId back = random() % 2 == 0 ? kHostSpace : kPinnedSpace;
      const SpaceId to = space == kDeviceSpace && random() % 3 == 0 ? back : kDeviceSpace;
      live.push_back({builder.Copy(stream, a, builder.In(to)), multiple});
    } else if (random() % 4 == 0) {
      live[index] = {builder.Sum(stream, {a, b}, builder.View(a, 4), -1), -multiple - other};
    } else {
      live.push_back({builder.Sum(stream, {a, b}, builder.In(space)), multiple + other});
    }
  }

  std::mt19937 random;
  DeviceBuilder builder;
  std::vector<std::pair<ValueId, float>> live;
  std::vector<float> expected;
  std::shared_ptr<Plan> plan;
};

TEST(Streams, RandomPlansAreRightUnderEveryOrder) {
  int64_t shared_bytes = 0, apart_bytes = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    apart_bytes += RandomPlan(seed, MemoryMode::kNoReuse).plan->arena_bytes[kDeviceSpace];
    for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
      const RandomPlan random(seed, mode);
      ASSERT_OK(CheckRaces(*random.plan)) << "seed " << seed;
      shared_bytes += random.plan->arena_bytes[kDeviceSpace];
      for (uint32_t order = 0; order < kOrders; ++order) {
        SCOPED_TRACE(absl::StrCat("seed ", seed, ", order ", order));
        Simulation simulation(random.plan, random.builder.kernels, order);
        ASSERT_OK(simulation.Run({7, 7, 7, 7}));
        ASSERT_EQ(Must(simulation.Run({1, -2, 3, -4}, {.check = order == 0 && seed < 4})),
                  random.expected);
      }
    }
  }
  EXPECT_LT(shared_bytes, apart_bytes * 9 / 10) << "the plans must reuse bytes to test anything";
}

TEST(Streams, TheVerifierMissesNoEventThatMatters) {
  int caught_by_simulator = 0;
  for (uint32_t seed = 0; seed < 6; ++seed) {
    const RandomPlan random(seed, MemoryMode::kStatic);
    for (const StepId id : random.plan->steps.ids()) {
      if (random.plan->steps[id].waits.empty()) continue;
      const auto broken = std::make_shared<Plan>(*random.plan);
      broken->steps[id].waits.pop_back();
      ASSERT_FALSE(CheckRaces(*broken).ok()) << "seed " << seed << ": the wait was not needed";
      for (uint32_t order = 0; order < 4; ++order) {
        caught_by_simulator +=
            Must(Simulation(broken, random.builder.kernels, order).Run({1, -2, 3, -4})) !=
            random.expected;
      }
    }
  }
  EXPECT_GT(caught_by_simulator, 20);
}

TEST(Streams, EachPlaneFallsBackAloneAndFailuresLeakNothing) {
  int fallbacks = 0, failures = 0;
  for (uint32_t seed = 0; seed < 6; ++seed) {
    const RandomPlan random(seed, MemoryMode::kAuto);
    for (int64_t limit = 0; limit <= random.plan->arena_bytes[kDeviceSpace]; limit += 48) {
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", limit ", limit));
      Simulation simulation(random.plan, random.builder.kernels, limit);
      const Memory memory = Must(simulation.options.context->Find(kDevice));
      memory.direct->set_limit(limit);
      if (const auto got = simulation.Run({1, -2, 3, -4}); got.ok()) {
        EXPECT_EQ(*got, random.expected);
        fallbacks += simulation.report.fell_back();
      } else {
        ++failures;
        EXPECT_THAT(got, FailsWith(absl::StrCat("are needed and ", limit, " bytes are available")));
        EXPECT_EQ(memory.direct->stats().in_use, 0);
        EXPECT_EQ(simulation.pinned->live_blocks(), 0);
      }
      memory.direct->set_limit(kNoLimit);
      EXPECT_EQ(Must(simulation.Run({1, -2, 3, -4})), random.expected);
      EXPECT_EQ(simulation.report.memory, MemoryUse::kStatic);
    }
  }
  EXPECT_GT(fallbacks, 0);
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace memfit
