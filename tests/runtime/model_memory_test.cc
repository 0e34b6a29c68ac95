// Tests the runtime through Model: states, running without the arena, threads and streams.
#include <algorithm>
#include <random>
#include <thread>

#include "memfit/api/model.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/recipe.h"
#include "memfit/tests/devices/simulated_device.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr char kAccumulate[] = "tests/runtime/accumulate.txtpb";
constexpr MemoryMode kModes[] = {MemoryMode::kStatic, MemoryMode::kDynamic, MemoryMode::kNoReuse};

std::vector<float> RunModel(const Model& model, const Tensor& x) {
  return FloatsOf(Must(model.Run({x}))[0]);
}

// A source graph over float32 tensors, with one input.
class Source {
 public:
  explicit Source(const Shape& shape) { graph.inputs.push_back(AddInput(shape)); }

  ValueId AddInput(const Shape& shape) {
    return graph.values.Add({Name(), Declare({DType::kFloat32, shape})});
  }
  ValueId Weights(const Shape& shape) {
    const Seeded seeded{graph.values.size(), -0.1, 0.1};
    return graph.values.Add(
        {.name = Name(), .constant = Must(MakeConstant({DType::kFloat32, shape}, seeded))});
  }
  ValueId Add(std::string_view op, Values inputs, Attributes attributes = {}, int32_t stream = 0) {
    const ValueId result = graph.values.Add({Name()});
    graph.nodes.Add(
        {"", FindOp(op), std::move(attributes), std::move(inputs), {result}, {}, stream});
    return result;
  }
  void Output(ValueId value) {
    graph.outputs.push_back({Name() + std::to_string(graph.outputs.size()), value});
  }
  absl::StatusOr<std::unique_ptr<Model>> Load(ModelOptions options = {}) const {
    return Model::Create({std::make_shared<Graph>(graph)}, std::move(options));
  }

  Graph graph;

 private:
  std::string Name() const { return absl::StrCat("v", graph.values.size()); }
};

Source ResidualBlocks() {
  Source source({1, 16, 24, 24});
  ValueId x = source.graph.inputs[0];
  const auto conv = [&](ValueId input) {
    return source.Add("Conv", {input, source.Weights({16, 16, 3, 3})},
                      {{"pads", Ints{1, 1, 1, 1}}});
  };
  for (int i = 0; i < 3; ++i) x = source.Add("Add", {conv(source.Add("Relu", {conv(x)})), x});
  source.Output(
      source.Add("Softmax", {source.Add("Flatten", {source.Add("GlobalAveragePool", {x})})}));
  return source;
}

Tensor Image(uint64_t seed) {
  return Tensor::Share(Must(Load({{DType::kFloat32, {1, 16, 24, 24}}, Seeded{seed, -1, 1}})));
}

TEST(State, IsNotTakenForATemporary) {
  const Tensor x = TensorOf({1, -2, 3, -4});
  for (const MemoryMode mode : kModes) {
    const auto model = Must(Model::Load(kAccumulate, {.memory = mode}));
    EXPECT_THAT(RunModel(*model, x), ElementsAre(2, 4, 6, 8));
    const Tensor after_one = Must(model->state().Values())[0];
    EXPECT_THAT(RunModel(*model, x), ElementsAre(4, 8, 12, 16));
    EXPECT_THAT(FloatsOf(after_one), ElementsAre(1, -2, 3, -4));

    State own(model->graph().states);
    Tensor y;
    ASSERT_OK(model->Run({&x, 1}, {&y, 1}, own));
    EXPECT_THAT(FloatsOf(y), ElementsAre(2, 4, 6, 8));
    EXPECT_THAT(RunModel(*model, x), ElementsAre(6, 12, 18, 24));
    model->state().Reset();
    EXPECT_THAT(RunModel(*model, x), ElementsAre(2, 4, 6, 8));
  }
}

TEST(State, AdvancesOnlyWhenARunSucceedsAndOnceForEachThread) {
  const ExecutorOptions options;
  const auto model = Must(Model::Load(kAccumulate, {.executor = options}));
  const Tensor x = TensorOf({1, 1, 1, 1});
  const Memory& host = options.context->host();
  int successes = 0;
  for (int64_t limit = 0; limit < 256; limit += 8) {
    host.direct->set_limit(limit);
    successes += model->Run({x}).ok();
  }
  EXPECT_THAT(successes, testing::AllOf(testing::Gt(0), testing::Lt(32)));
  host.direct->set_limit(kNoLimit);
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int t = 0; t < 8; ++t) threads.emplace_back([&] { RunModel(*model, x); });
  }
  EXPECT_THAT(FloatsOf(Must(model->state().Values())[0]), Each(successes + 8));
}

TEST(State, KeepsItsTypeInAGraphAndMayGrowInTheCallersHands) {
  Source source({1});
  const ValueId past = source.graph.values.Add({"past"});
  source.graph.inputs.push_back(past);
  const ValueId all = source.Add("Concat", {past, source.graph.inputs[0]}, {{"axis", 0}});
  source.Output(source.Add("Neg", {all}));
  source.Output(all);
  const ConstantPtr empty = MakeFloats({DType::kFloat32, {0}}, {});
  const auto model = Must(source.Load());
  State cache({empty});
  Tensor y;
  for (const float x : {1, 2, 3})
    ASSERT_OK(model->Run(std::vector{TensorOf({x})}, {&(y = {}), 1}, cache));
  EXPECT_THAT(FloatsOf(y), ElementsAre(-1, -2, -3));

  source.graph.states = {empty};
  EXPECT_THAT(Must(source.Load())->Run({TensorOf({1})}),
              FailsWith("state 'past' is float32[0], but its next"));
}

TEST(ModelMemory, FallsBackAndChecksWithTheSameBits) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const auto model = Must(ResidualBlocks().Load({.executor = OptionsOver(audit)}));
  const Tensor x = Image(1);
  const int64_t arena = FiguresOf(*Must(model->PlanFor({&x.type(), 1}))).arena_bytes;
  audit->refuses = [=](int64_t bytes) { return bytes >= arena; };
  Tensor without, with, checked;
  EXPECT_TRUE(Must(model->Run({&x, 1}, {&without, 1})).fell_back());
  audit->refuses = nullptr;
  EXPECT_FALSE(Must(model->Run({&x, 1}, {&with, 1})).fell_back());
  ASSERT_OK(model->Run({&x, 1}, {&checked, 1}, {.check = true}));
  EXPECT_EQ(FloatsOf(without), FloatsOf(with));
  EXPECT_EQ(FloatsOf(checked), FloatsOf(with));
}

TEST(ModelMemory, EightThreadsRunOneModelFromCold) {
  std::vector<std::vector<float>> expected(8);
  const auto alone = Must(ResidualBlocks().Load({.threads = 2}));
  for (int t = 0; t < 8; ++t) expected[t] = RunModel(*alone, Image(t));
  ASSERT_NE(expected[0], expected[1]);
  for (const MemoryMode mode : {MemoryMode::kAuto, MemoryMode::kDynamic}) {
    const auto model = Must(ResidualBlocks().Load({.threads = 2, .memory = mode}));
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int t = 0; t < 8; ++t) {
      threads.emplace_back([&, t] {
        for (int run = 0; run < 16; ++run) {
          EXPECT_EQ(RunModel(*model, Image((t + run) % 8)), expected[(t + run) % 8]);
        }
      });
    }
  }
}

// Only operations that round nothing, on small integers, so that results compare exactly.
Source RandomGraph(uint32_t seed) {
  std::mt19937 random(seed);
  Source source({4, 4});
  Values values = source.graph.inputs;
  const auto pick = [&] {
    return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 6)];
  };
  for (int i = 0; i < 30; ++i) {
    const int32_t stream = random() % 3;
    const ValueId a = pick(), b = pick();
    const int kind = random() % 6;
    if (kind < 2) {
      values.push_back(source.Add(kind == 0 ? "Neg" : "Transpose", {a}, {}, stream));
    } else if (kind < 5) {
      values.push_back(source.Add(kind == 2   ? "Max"
                                  : kind == 3 ? "Add"
                                              : "Sub",
                                  {a, b}, {}, stream));
    } else {
      const ValueId both = source.Add("Concat", {a, b}, {{"axis", 0}}, stream);
      values.push_back(
          source.Add("Slice", {both}, {{"starts", Ints{2}}, {"ends", Ints{6}}}, stream));
    }
  }
  for (int i = 0; i < 3; ++i) source.Output(values[values.size() - 1 - 2 * i]);
  return source;
}

// The plan's outputs, with all of its memory on a simulated device.
std::vector<std::vector<float>> Simulate(const std::shared_ptr<const Plan>& plan,
                                         const std::vector<Kernel>& kernels, const Tensor& x,
                                         uint32_t order) {
  const auto device = SimulatedDevice::Create(order);
  const ExecutorOptions options{.places = {{"host", device->place()}}};
  CHECK_OK(options.context->AddDevice(device));
  const auto stream = Must(device->NewStream());
  const Tensor input = Must(Tensor::Allocate(x.type(), device->memory(), device->place()));
  CHECK_OK(stream->Copy(input.data(), x.data(), x.type().bytes()));
  CHECK_OK(stream->Synchronize());
  std::vector<Tensor> outputs(plan->graph.outputs.size());
  const auto executor = Must(Executor::Prepare(plan, kernels, {}, options));
  EXPECT_THAT(executor->Run({&x, 1}, outputs), FailsWith("expected a tensor on custom:0"));
  EXPECT_EQ(Must(executor->Run({&input, 1}, outputs)).working_bytes,
            FiguresOf(*plan).working_bytes);
  std::vector<std::vector<float>> results;
  for (const Tensor& output : outputs) {
    auto* const result = reinterpret_cast<std::byte*>(results.emplace_back(16).data());
    CHECK_OK(stream->Copy(result, output.data(), output.type().bytes()));
    CHECK_OK(stream->Synchronize());
  }
  return results;
}

TEST(Streams, ThePlannersPlansAreRightUnderEveryOrder) {
  const std::vector<float> elements = {1, -2, 3, -4, 5, 6, -7, 8, 0, 2, -1, 4, -3, 9, 7, -5};
  const Tensor x = Must(Tensor::Borrow({4, 4}, elements));
  int waits = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const Source source = RandomGraph(seed);
    std::vector<std::vector<float>> expected;
    for (const Tensor& y : Must(Must(source.Load({.reference = true}))->Run({x})))
      expected.push_back(FloatsOf(y));
    for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
      const auto model = Must(source.Load({.threads = 1, .memory = mode}));
      const auto plan = Must(model->PlanFor({&x.type(), 1}));
      std::vector<Kernel> kernels;
      for (const Step& step : plan->steps) {
        kernels.push_back(OnSimulator(Must(step.recipe->build())));
        waits += step.waits.size();
      }
      for (uint32_t order = 0; order < 8; ++order) {
        ASSERT_EQ(Simulate(plan, kernels, x, order), expected)
            << "seed " << seed << ", order " << order;
      }
    }
  }
  EXPECT_GT(waits, 200);
}

}  // namespace
}  // namespace memfit
