// Tests for kinds of bug that other memory planners have shipped, each with the smallest graph that
// shows it. A lucky layout can hide such a bug, so the tests inspect the plan as well as the
// results.
#include <algorithm>
#include <cstring>

#include "memfit/planner/verify/verify.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

using testing::AllOf;

ValueId Named(const Plan& plan, const std::string& name) {
  const auto found = std::ranges::find(plan.graph.values, name, &Value::name);
  return found == plan.graph.values.end() ? ValueId() : ValueId(found - plan.graph.values.begin());
}

bool Overlap(const Plan& plan, StorageId a, StorageId b) {
  const Storage &one = plan.storages[a], &other = plan.storages[b];
  return a == b ||
         (one.kind == StorageKind::kArena && other.kind == StorageKind::kArena &&
          one.offset < other.offset + other.bytes && other.offset < one.offset + one.bytes);
}

class HazardTest : public testing::Test {
 protected:
  // Runs in every memory mode: on the tuned kernels, which fuse most of so small a graph, and on
  // the reference ones, which store every value. Keeps the plans for the checks below.
  void ExpectOutputs(const std::vector<std::pair<ValueId, Numbers>>& expected) {
    g.graph().outputs.clear();
    plans.clear();
    for (const auto& [value, numbers] : expected) g.Output(value);
    for (const bool reference : {false, true}) {
      for (const Outcome& outcome : RunInEveryMode(g, {.threads = 1, .reference = reference})) {
        ASSERT_TRUE(outcome.plan);
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_EQ(NumbersOf(outcome.outputs[i]), expected[i].second) << "output " << i;
        }
        plans.push_back(outcome.plan);
      }
    }
    // Unfused kernels that may work in place are the hardest case for the planner.
    for (const MemoryMode mode : kMemoryModes) {
      plans.push_back(std::make_shared<Plan>(Must(MakePlan(g.Share(), InPlace(), {mode}))));
    }
  }

  Region RegionOf(const Plan& plan, ValueId source) {
    const ValueId value = Named(plan, g.graph().values[source].name);
    return {plan.graph.values[value].type, plan.placements[value].layout};
  }

  StorageId StorageOf(const Plan& plan, ValueId source) {
    const ValueId value = Named(plan, g.graph().values[source].name);
    return value ? plan.placements[value].storage : StorageId();
  }

  // In every plan that stores both.
  void ExpectApart(ValueId a, ValueId b) {
    int checked = 0;
    for (const auto& plan : plans) {
      const StorageId one = StorageOf(*plan, a), other = StorageOf(*plan, b);
      if (!one || !other) continue;
      // Two parts of a join share a storage, and no bytes.
      EXPECT_FALSE(one == other ? RegionOf(*plan, a).MayOverlap(RegionOf(*plan, b))
                                : Overlap(*plan, one, other))
          << KernelsOf(*plan);
      ++checked;
    }
    EXPECT_GE(checked, 8);
  }

  // A machine that fuses nothing, and whose element-wise kernels may overwrite any input.
  class InPlace : public Target {
    absl::StatusOr<KernelChoice> Choose(Call& call) const override {
      KernelChoice choice = Must(Target::Choose(call));
      for (int i = 0; call.op().elementwise && i < call.inputs.size(); ++i) {
        choice.may_overwrite.push_back(i);
      }
      return choice;
    }
  };

  // Gives a vector a symbol in place of its extent. An empty one leaves the dimension open.
  void Open(ValueId input, const std::string& symbol) {
    g.graph().values[input].declared->shape = {{.symbol = symbol}};
  }

  static Tensor Filled(int64_t count, double number) {
    return TensorOf({DType::kFloat32, {count}}, Numbers(count, number));
  }

  TestGraph g;
  const ValueId x = g.Input({4}, Numbers{1, -2, 3, -4});
  std::vector<std::shared_ptr<const Plan>> plans;
};

TEST_F(HazardTest, ALifetimeLastsUntilTheLastReader) {
  const ValueId a = g("Neg", {x}), b = g("Relu", {a}), c = g("Mul", {b, b});
  ExpectOutputs({{g("Add", {a, c}), {-1, 6, -3, 20}}});
  ExpectApart(a, b);
  ExpectApart(a, c);
}

TEST_F(HazardTest, NothingIsOverwrittenThatHasAnotherReader) {
  const ValueId a = g("Neg", {x}), b = g("Relu", {a}), y = g("Sub", {b, a});
  ExpectOutputs({{y, {1, 0, 3, 0}}});
  ExpectApart(a, b);
  ExpectOutputs({{y, {1, 0, 3, 0}}, {a, {-1, 2, -3, 4}}});
  ExpectApart(a, b);
  ExpectApart(a, y);
}

TEST_F(HazardTest, NothingIsOverwrittenThatASiblingViewReads) {
  const ValueId a = g("Neg", {x}), u = g.Reshape(a, {2, 2}), v = g.Reshape(a, {2, 2});
  const ValueId r = g("Relu", {u});
  ExpectOutputs({{g("Sub", {r, v}), {1, 0, 3, 0}}});
  ExpectApart(r, v);
}

TEST_F(HazardTest, AViewKeepsItsBaseAlive) {
  const ValueId v = g.Reshape(g("Neg", {x}), {2, 2}), b = g("Abs", {x}), w = g.Reshape(b, {2, 2});
  ExpectOutputs({{g("Add", {v, w}), {0, 4, 0, 8}}});
  ExpectApart(v, b);
  ExpectApart(v, w);
}

TEST_F(HazardTest, TheBaseOfAnOutputIsNotReused) {
  const ValueId o = g.Reshape(g("Neg", {x}), {2, 2}), b = g("Abs", {x}), p = g("Add", {b, b});
  ExpectOutputs({{o, {-1, 2, -3, 4}}, {p, {2, 4, 6, 8}}});
  ExpectApart(o, b);
  ExpectApart(o, p);
}

TEST_F(HazardTest, AnUnreadOutputHasBytesOfItsOwnAndIsFreedOnce) {
  const Values parts = g.Many("Split", {g("Neg", {x})}, {}, 2);
  ExpectOutputs({{g("Add", {g("Abs", {parts[0]}), parts[0]}), {0, 4}}});
  for (const auto& plan : plans) {
    const ValueId unread = Named(*plan, g.graph().values[parts[1]].name);
    if (!unread) continue;  // An optimised plan takes the split apart, and drops it.
    const Placement &p = plan->placements[Named(*plan, g.graph().values[parts[0]].name)],
                    &q = plan->placements[unread];
    if (p.storage == q.storage) {
      EXPECT_EQ(q.layout.offset - p.layout.offset, 2);
    } else {
      EXPECT_FALSE(Overlap(*plan, p.storage, q.storage));
      EXPECT_EQ(plan->storages[q.storage].references, 1);
    }
  }
}

TEST_F(HazardTest, AnOutputThatIsAnInputOutlivesTheFeed) {
  const Numbers fed = {1, -2, 3, -4};
  ExpectOutputs({{x, fed}, {g("Identity", {x}), fed}, {g("Relu", {g("Neg", {x})}), {0, 2, 0, 4}}});
  for (const MemoryMode mode : kMemoryModes) {
    const std::unique_ptr<Model> model = ModelOf(g, {.memory = mode});
    for (int run = 0; run < 2; ++run) {
      const Tensor feed = TensorOf({DType::kFloat32, {4}}, fed);
      const std::vector<Tensor> outputs = Must(model->Run({feed}));
      std::memset(feed.data(), 0, feed.type().bytes());
      EXPECT_EQ(NumbersOf(outputs[0]), fed);
      std::memset(outputs[0].data(), 0, feed.type().bytes());
      EXPECT_EQ(NumbersOf(outputs[1]), fed);
      EXPECT_EQ(NumbersOf(outputs[2]), (Numbers{0, 2, 0, 4}));
    }
  }
}

TEST_F(HazardTest, AnInPlacePairThatOverlapsInPartIsRefused) {
  g.graph().spaces[SpaceId(0)].alignment = 4;
  const ValueId a = g("Neg", {x}), b = g("Relu", {a});
  ExpectOutputs({{g("Abs", {b}), {0, 2, 0, 4}}});
  Plan plan = Must(MakePlan(g.Share(), Target()));
  plan.arena_bytes[SpaceId(0)] = 64;
  plan.storages[StorageOf(plan, a)].offset = plan.storages[StorageOf(plan, b)].offset = 0;
  EXPECT_OK(Verify(plan));
  plan.storages[StorageOf(plan, b)].offset = 4;
  EXPECT_THAT(Verify(plan), AllOf(FailsWith("'v1' is needed"), FailsWith("bytes 4 to 16")));
}

TEST_F(HazardTest, WorkInPlaceOnAConcatSparesItsParts) {
  for (const int axis : {0, 1}) {
    const ValueId input = axis == 0 ? x : g.Reshape(x, {2, 2});
    const ValueId a = g("Neg", {input}), b = g("Abs", {input});
    const ValueId r = g("Relu", {g("Concat", {a, b}, {{"axis", axis}})});
    const Numbers joined =
        axis == 0 ? Numbers{0, 2, 0, 4, 1, 2, 3, 4} : Numbers{0, 2, 1, 2, 0, 4, 3, 4};
    ExpectOutputs({{r, joined}, {g("Add", {a, b}), {0, 4, 0, 8}}});
    ExpectApart(r, a);
    ExpectApart(r, b);
  }
}

TEST_F(HazardTest, AValueThatIsReadTwiceIsFreedOnce) {
  const ValueId a = g("Neg", {x}), square = g("Mul", {a, a});
  ExpectOutputs(
      {{g("Concat", {square, a, a}, {{"axis", 0}}), {1, 4, 9, 16, -1, 2, -3, 4, -1, 2, -3, 4}}});
  ExpectApart(a, square);
  for (const auto& plan : plans) {
    const StorageId storage = StorageOf(*plan, a);
    const auto touches = [&](const Step& step) {
      return std::ranges::count(StoragesOf(*plan, step), storage) == 1;
    };
    EXPECT_EQ(plan->storages[storage].references, std::ranges::count_if(plan->steps, touches));
  }
}

TEST_F(HazardTest, ConstantsAndInputsAreNeverWritten) {
  const ValueId w = g.Constant({4}, Numbers{1, 1, 1, 1});
  ExpectOutputs({{g("Add", {g("Mul", {g("Add", {x, w}), w}), x}), {3, -3, 7, -7}}});
  for (const auto& plan : plans) {
    EXPECT_EQ(plan->storages[StorageOf(*plan, w)].kind, StorageKind::kConstant);
    EXPECT_EQ(plan->storages[StorageOf(*plan, x)].kind, StorageKind::kInput);
    for (const Step& step : plan->steps) {
      EXPECT_THAT(plan->placements[step.outputs[0]].storage,
                  AllOf(testing::Ne(StorageOf(*plan, w)), testing::Ne(StorageOf(*plan, x))));
    }
  }
}

TEST_F(HazardTest, ASavedPlanIsNotTakenForARewiredGraph) {
  const ValueId a = g("Neg", {x}), b = g("Abs", {x});
  const ValueId c = g("Concat", {a, b}, {{"axis", 0}});
  g.Output(g("Concat", {c, b}, {{"axis", 0}}));
  TestGraph rewired = g;
  rewired.graph().nodes[NodeId(3)].inputs[1] = a;
  for (const MemoryMode mode : kMemoryModes) {
    Plan saved = *RunRepeatedly(*ModelOf(g, {.memory = mode}), g.inputs()).plan;
    EXPECT_FALSE(Must(Model::Create({saved.source, saved}))->planned_again());
    saved.source = rewired.Share();
    const std::unique_ptr<Model> model = Must(Model::Create({saved.source, saved}));
    EXPECT_TRUE(model->planned_again());
    EXPECT_EQ(NumbersOf(RunRepeatedly(*model, g.inputs()).outputs.at(0)),
              (Numbers{-1, 2, -3, 4, 1, 2, 3, 4, -1, 2, -3, 4}));
  }
}

TEST_F(HazardTest, SizesHave64Bits) {
  const auto plan_for = [&](const Shape& shape, MemoryMode mode) {
    TestGraph huge;
    const ValueId value = huge.Opaque({}, {DType::kFloat32, shape});
    huge.Output(huge.Opaque({value}, {DType::kFloat32, {0}}));
    return MakePlan(huge.Share(), Target(), {mode});
  };
  for (const MemoryMode mode : kMemoryModes) {
    const Figures figures = FiguresOf(Must(plan_for({(1 << 30) + 1}, mode)));
    EXPECT_THAT(figures.working_bytes,
                AllOf(testing::Ge(4'294'967'300), testing::Le(4'294'967'360)));
    EXPECT_EQ(figures.lower_bound_bytes, mode == MemoryMode::kDynamic ? 0 : 4'294'967'300);
    EXPECT_THAT(plan_for({int64_t{1} << 32, int64_t{1} << 32}, mode),
                FailsWith("[4294967296,4294967296]"));
  }
}

TEST_F(HazardTest, AnEmptyValueIsNotAnAbsentOne) {
  const ValueId empty = g("Neg", {g.Slice(x, 0, 2, 2)});
  ExpectOutputs({{g("Concat", {empty, x}, {{"axis", 0}}), {1, -2, 3, -4}}, {empty, {}}});
  for (const auto& plan : plans) EXPECT_EQ(plan->storages[StorageOf(*plan, empty)].bytes, 0);
}

TEST_F(HazardTest, AScalarHasAKnownShape) {
  const ValueId sum = g("ReduceSum", {x}, {{"keepdims", 0}});
  ExpectOutputs({{g("Mul", {x, g("Neg", {sum})}), {2, -4, 6, -8}}});
  for (const auto& plan : plans) {
    const Storage& storage = plan->storages[StorageOf(*plan, sum)];
    EXPECT_EQ(storage.bytes, 4);
    EXPECT_EQ(storage.kind == StorageKind::kArena, plan->memory != MemoryMode::kDynamic);
  }
}

TEST_F(HazardTest, ABoolTakesAByte) {
  const ValueId f = g.Input({1000}), mask = g("Greater", {f, g.Scalar(0)});
  Numbers magnitudes = NumbersOf(g.inputs()[1]);
  for (double& number : magnitudes) number = std::abs(number);
  ExpectOutputs({{g("Where", {mask, f, g("Neg", {f})}), magnitudes}});
  ExpectApart(mask, f);
  for (const auto& plan : plans) {
    if (const StorageId storage = StorageOf(*plan, mask)) {
      EXPECT_EQ(plan->storages[storage].bytes, 1000);
    }
  }
}

TEST_F(HazardTest, OnlyNamedDimensionsAreEqual) {
  const ValueId y = g.Input({4});
  g.Output(g("Concat", {g("Neg", {x}), g("Neg", {y})}, {{"axis", 0}}));
  const std::vector<Tensor> inputs = {Filled(2, 1), Filled(500, 2)};
  Numbers expected(502, -2);
  expected[0] = expected[1] = -1;
  for (const MemoryMode mode : kMemoryModes) {
    for (const ValueId input : {x, y}) Open(input, "");
    const Outcome outcome = RunRepeatedly(*ModelOf(g, {.memory = mode}), inputs);
    EXPECT_EQ(NumbersOf(outcome.outputs.at(0)), expected);
    for (const ValueId input : {x, y}) Open(input, "N");
    EXPECT_THAT(ModelOf(g, {.memory = mode})->Run(inputs),
                AllOf(FailsWith("'N' is 2"), FailsWith("[500]")));
  }
}

TEST_F(HazardTest, AnUnboundedDimensionIsNotPlannedAsFixed) {
  Open(x, "N");
  const ValueId a = g("Neg", {x});
  g.Output(g("Add", {g("Mul", {a, a}), a}));
  for (const MemoryMode mode : kMemoryModes) {
    for (const int max_plans : {1, 16}) {
      const std::unique_ptr<Model> model = ModelOf(g, {.memory = mode, .max_plans = max_plans});
      for (const int64_t count : {2, 4096, 2}) {
        const Outcome outcome = RunRepeatedly(*model, {Filled(count, 3)});
        ASSERT_TRUE(outcome.plan);
        EXPECT_EQ(NumbersOf(outcome.outputs[0]), Numbers(count, 6));
        EXPECT_EQ(outcome.plan->bindings.at("N"), count);
      }
    }
  }
}

TEST_F(HazardTest, WorkspacesAreAlignedInAMisalignedBuffer) {
  g.graph().spaces[SpaceId(0)].alignment = 1;
  const ValueId odd = g.Opaque({x}, {DType::kUint8, {3}});
  g.Output(g.Opaque({odd}, {DType::kFloat32, {1}}, {{5, 16}, {7, 256}}));
  int launches = 0;
  const Kernel first = [](const Launch& launch) {
    std::memset(launch.outputs[0], 1, 3);
    return absl::OkStatus();
  };
  const Kernel second = [&](const Launch& launch) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(launch.workspaces[0]) % 16, 0);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(launch.workspaces[1]) % 256, 0);
    std::memset(launch.workspaces[0], 2, 5);
    std::memset(launch.workspaces[1], 3, 7);
    EXPECT_EQ(std::count(launch.inputs[0], launch.inputs[0] + 3, std::byte{1}), 3);
    EXPECT_EQ(std::count(launch.workspaces[0], launch.workspaces[0] + 5, std::byte{2}), 5);
    ++launches;
    return absl::OkStatus();
  };
  std::vector<std::byte> buffer(2048);
  for (const MemoryMode mode : kMemoryModes) {
    const auto plan = std::make_shared<Plan>(Must(MakePlan(g.Share(), Target(), {mode})));
    Arena arena({.buffers = {Block(std::span(buffer).subspan(1))}});
    const auto executor = Must(Executor::Prepare(plan, {first, second}));
    for (int run = 0; run < 2; ++run) {
      Tensor outputs[1];
      EXPECT_OK(Must(executor->Run(g.inputs(), outputs, {.arena = &arena})).fallback);
    }
    EXPECT_EQ(arena.bytes(), 0);
  }
  EXPECT_EQ(launches, 8);
}

TEST_F(HazardTest, OperandShapesAreChecked) {
  g.Output(g("Conv", {g.Input({1, 3, 4, 4}), g.Constant({64, 3, 1, 1}), g.Constant({256})}));
  g.graph().nodes[NodeId(0)].name = "stem";
  for (const MemoryMode mode : kMemoryModes) {
    const std::unique_ptr<Model> model = ModelOf(g, {.memory = mode});
    for (int run = 0; run < 2; ++run) {
      EXPECT_THAT(model->Run(g.inputs()),
                  AllOf(FailsWith("node 'stem'"), FailsWith("[256]"), FailsWith("[64]")));
    }
  }
}

}  // namespace
}  // namespace memfit
