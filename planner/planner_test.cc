// Tests the planner and its verifier without kernels, by planning for the base Target.
#include "memfit/planner/planner.h"

#include <algorithm>
#include <utility>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/verify/verify.h"
#include "memfit/tests/test_graph.h"

namespace memfit {
namespace {

using testing::AllOf;

TensorType Bytes(int64_t count) { return {DType::kUint8, {count}}; }

TEST(OpaqueTest, EachSpaceGetsAnArena) {
  TestGraph g;
  const SpaceId sram = g.graph().spaces.Add({"sram", 16});
  const auto in_sram = [&](ValueId value) {
    g.graph().values[value].space = sram;
    return value;
  };
  const ValueId staged = g.Opaque({g.Input({4})}, Bytes(640));
  const ValueId a = in_sram(g.Opaque({staged}, Bytes(160)));
  const ValueId b = in_sram(g.Opaque({a}, Bytes(80), {{32, 16}}));
  const ValueId c = in_sram(g.Opaque({b}, Bytes(160)));
  g.Output(g.Opaque({g.Opaque({c}, Bytes(320))}, Bytes(8)));

  const Plan plan = Must(MakePlan(g.Share(), Target()));
  EXPECT_EQ(plan.arena_bytes[SpaceId(0)], 640);
  EXPECT_EQ(plan.arena_bytes[sram], 160 + 80 + 32);
  EXPECT_EQ(FiguresOf(plan).working_bytes, 640 + 272 + 8);
  const Plan spread = Must(MakePlan(g.Share(), Target(), {MemoryMode::kNoReuse}));
  EXPECT_EQ(spread.arena_bytes[SpaceId(0)], 640 + 320);
  EXPECT_EQ(spread.arena_bytes[sram], 160 + 80 + 32 + 160);
  EXPECT_EQ(FiguresOf(plan).no_reuse_bytes, FiguresOf(spread).arena_bytes);
  EXPECT_EQ(FiguresOf(Must(MakePlan(g.Share(), Target(), {MemoryMode::kDynamic}))).working_bytes,
            640 + 160);
}

TEST(OpaqueTest, AViewIntoAnotherSpaceIsACopy) {
  TestGraph g;
  const SpaceId sram = g.graph().spaces.Add({"sram", 16});
  const ValueId moved = g.Reshape(g.Opaque({}, Bytes(64)), {8, 8});
  g.graph().values[moved].space = sram;
  g.Output(g.Opaque({moved}, Bytes(1)));
  const Plan plan = Must(MakePlan(g.Share(), Target()));
  EXPECT_EQ(plan.steps.size(), 3);
  EXPECT_EQ(plan.arena_bytes[sram], 64);
}

TEST(OpaqueTest, SymbolsNeedExtents) {
  TestGraph g;
  const ValueId value = g.Opaque({}, Bytes(1));
  g.graph().values[value].declared->shape = {{.symbol = "N"}};
  g.Output(value);
  EXPECT_THAT(MakePlan(g.Share(), Target()), FailsWith("'N' of uint8[N] is not bound"));
  EXPECT_THAT(MakePlan(g.Share(), Target(), {.bindings = {{"M", 1}}}), FailsWith("it has N"));
  EXPECT_EQ(FiguresOf(Must(MakePlan(g.Share(), Target(), {.bindings = {{"N", 77}}}))).working_bytes,
            77);
}

Plan RandomOpaquePlan(TestGraph& g) {
  g.graph().spaces = {{"a", 4}, {"b", 16}, {"c", 1}};
  Values values = {g.Input({4})};
  for (int i = 0; i < 20; ++i) {
    const ValueId earlier = values[g.Between(0, i)];
    std::vector<Workspace> workspaces(g.Between(0, 2));
    for (Workspace& each : workspaces) each = {g.Between(0, 50), g.OneOf({1, 8, 32})};
    values.push_back(g.Opaque({values.back(), earlier}, Bytes(g.Between(0, 100)), workspaces));
    g.graph().values[values.back()].space = SpaceId(g.Between(0, 2));
  }
  g.Output(values.back());
  return Must(MakePlan(g.Share(), Target()));
}

// The oracle for plans without aliases: whether two storages share a byte at some step.
bool HasClash(const Plan& plan) {
  IdVector<StorageId, std::vector<StepId>> uses(plan.storages.size());
  for (const StepId step : plan.steps.ids()) {
    for (const StorageId id : StoragesOf(plan, plan.steps[step])) uses[id].push_back(step);
  }
  for (const StorageId i : plan.storages.ids()) {
    for (const StorageId j : plan.storages.ids()) {
      const Storage &a = plan.storages[i], &b = plan.storages[j];
      if (i < j && a.kind == StorageKind::kArena && b.kind == a.kind && a.space == b.space &&
          std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes) &&
          std::max(uses[i][0], uses[j][0]) <= std::min(uses[i].back(), uses[j].back())) {
        return true;
      }
    }
  }
  return false;
}

TEST(VerifyTest, AcceptsAMovedStorageExactlyWhenItClashesWithNone) {
  int verdicts[2] = {};
  for (int seed = 0; seed < 30; ++seed) {
    TestGraph g(seed);
    Plan good = RandomOpaquePlan(g);
    ASSERT_FALSE(HasClash(good)) << g.Describe();
    for (int64_t& bytes : good.arena_bytes) bytes += 1000;
    for (int move = 0; move < 20; ++move) {
      Plan plan = good;
      Storage& storage = plan.storages[StorageId(g.Between(0, std::ssize(plan.storages) - 1))];
      storage.offset = g.Between(0, 300) / storage.alignment * storage.alignment;
      const bool clash = HasClash(plan);
      ASSERT_EQ(Verify(plan).ok(), !clash) << "move " << move << ", " << g.Describe();
      ++verdicts[clash];
    }
  }
  EXPECT_THAT(verdicts, testing::Each(testing::Gt(100)));
}

// Step 0 makes `first`, with a workspace. Step 1 adds a constant to `view`, a part of it. Step 2
// reads both and makes `third`, and step 3 makes the output.
class CorruptionTest : public testing::Test {
 protected:
  CorruptionTest() {
    TestGraph g;
    const ValueId first = g.Opaque({g.Input({4})}, {DType::kFloat32, {64}}, {{100, 128}});
    const ValueId view = g.Slice(first, 0, 32, 64), constant = g.Constant({32});
    const ValueId sum = g("Add", {view, constant});
    const ValueId third = g.Opaque({first, sum}, {DType::kFloat32, {32}});
    const ValueId last = g("Softmax", {third});
    g.Output(last);
    for (const auto& [value, name] : {std::pair(g.graph().inputs[0], "input"),
                                      {first, "first"},
                                      {view, "view"},
                                      {constant, "constant"},
                                      {sum, "sum"},
                                      {third, "third"},
                                      {last, "last"}}) {
      g.graph().values[value].name = name;
    }
    good_ = plan = Must(MakePlan(g.Share(), Target(), {MemoryMode::kNoReuse}));
  }

  // Verifies `plan`, and then resets it to the correct plan.
  absl::Status Verdict() { return Verify(std::exchange(plan, good_)); }

  ValueId value(std::string_view name) const {
    const auto& values = plan.graph.values;
    return ValueId(std::ranges::find(values, name, &Value::name) - values.begin());
  }
  Placement& placement(std::string_view name) { return plan.placements[value(name)]; }
  Storage& storage(std::string_view name) { return plan.storages[placement(name).storage]; }
  Step& step(int index) { return plan.steps[StepId(index)]; }
  Storage& workspace() { return plan.storages[step(0).workspaces[0]]; }

  Plan plan;

 private:
  Plan good_;
};

TEST_F(CorruptionTest, Offsets) {
  EXPECT_OK(Verdict());
  storage("sum").offset = storage("first").offset;
  EXPECT_THAT(Verdict(), AllOf(FailsWith("'first' is needed"), FailsWith("step 1 writes 'sum'")));
  workspace().offset = storage("first").offset;
  EXPECT_THAT(Verdict(), FailsWith("a workspace is needed"));
  storage("sum").offset += 4;
  EXPECT_THAT(Verdict(), FailsWith("is not a multiple of 64"));
  for (const int64_t offset : {int64_t{-64}, int64_t{1} << 20, INT64_MAX - 63}) {
    storage("sum").offset = offset;
    EXPECT_THAT(Verdict(), FailsWith("outside the arena"));
  }
  --plan.arena_bytes[SpaceId(0)];
  EXPECT_THAT(Verdict(), FailsWith("outside the arena"));
}

TEST_F(CorruptionTest, Sizes) {
  --storage("first").bytes;
  EXPECT_THAT(Verdict(), FailsWith("does not lie inside its storage of 255 bytes"));
  --workspace().bytes;
  EXPECT_THAT(Verdict(), FailsWith("workspace 0 is not what its node needs"));
  workspace().alignment = 64;
  EXPECT_THAT(Verdict(), FailsWith("workspace 0 is not what its node needs"));
  step(0).workspaces.clear();
  EXPECT_THAT(Verdict(), FailsWith("lacks a workspace"));
  plan.graph.values[value("sum")].type.shape = {16};
  EXPECT_THAT(Verdict(), FailsWith("makes float32[32], not float32[16]"));
}

TEST_F(CorruptionTest, Order) {
  std::swap(step(1), step(2));
  EXPECT_THAT(Verdict(), FailsWith("'sum' is needed, but has not been computed"));
  std::swap(step(0), step(1));
  EXPECT_THAT(Verdict(), FailsWith("'first' is needed, but has not been computed"));
  plan.steps.Add(step(3));
  EXPECT_THAT(Verdict(), FailsWith("is in two steps"));
  plan.steps.resize(3);
  --storage("third").references;
  --storage("last").references;
  EXPECT_THAT(Verdict(), FailsWith("is in no step"));
}

TEST_F(CorruptionTest, Aliases) {
  placement("view").layout.offset = 0;
  EXPECT_THAT(Verdict(), FailsWith("is not placed as a view"));
  placement("view").layout.strides = {-1};
  EXPECT_THAT(Verdict(), FailsWith("is not placed as a view"));
  // This is element for element, but `first` has a later reader.
  storage("sum").offset = storage("first").offset + 128;
  EXPECT_THAT(Verdict(), FailsWith("'first' is needed"));
  // An opaque kernel may read its input after it has begun to write.
  storage("third").offset = storage("sum").offset;
  EXPECT_THAT(Verdict(), FailsWith("'sum' is needed"));
  placement("sum").storage = placement("constant").storage;
  EXPECT_THAT(Verdict(), FailsWith("cannot write 'sum'"));
  placement("sum").layout.strides = {0};
  EXPECT_THAT(Verdict(), FailsWith("cannot write 'sum'"));
  placement("last").layout = {{-1}, 31};
  EXPECT_THAT(Verdict(), FailsWith("'last' does not fill a storage of the caller's"));
  storage("input").kind = StorageKind::kDynamic;
  EXPECT_THAT(Verdict(), FailsWith("'input' does not fill a storage of the caller's"));
  storage("constant").kind = StorageKind::kDynamic;
  EXPECT_THAT(Verdict(), FailsWith("fills a constant storage"));
}

TEST_F(CorruptionTest, Counts) {
  for (const StorageId id : plan.storages.ids()) {
    for (const int change : {-1, 1}) {
      plan.storages[id].references += change;
      EXPECT_THAT(Verdict(), FailsWith("steps touch it"));
    }
  }
}

TEST_F(CorruptionTest, Operands) {
  std::swap(step(1).inputs[0], step(1).inputs[1]);
  EXPECT_THAT(Verdict(), FailsWith("its operands are not those of its nodes"));
  step(2).nodes.push_back(step(3).nodes[0]);
  EXPECT_THAT(Verdict(), FailsWith("its nodes cannot be fused"));
  step(1).nodes = {NodeId(99)};
  EXPECT_THAT(Verdict(), FailsWith("node 99 does not exist"));
  placement("sum").storage = StorageId(99);
  EXPECT_THAT(Verdict(), FailsWith("its storage does not exist"));
  storage("sum").space = SpaceId(1);
  EXPECT_THAT(Verdict(), FailsWith("its space does not exist"));
}

}  // namespace
}  // namespace memfit
