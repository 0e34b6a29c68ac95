// Tests OpaqueGraph against an interpreter of its assignments, and the C header of a plan.
#include <algorithm>
#include <numeric>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/embed/c_header.h"
#include "memfit/planner/embed/opaque_graph.h"
#include "memfit/planner/planner.h"
#include "memfit/tests/test_graph.h"

namespace memfit {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr SpaceId kDram{0}, kSram{1};

// A random graph, and an interpreter of assignments that writes each value's number into its bytes.
class Machine {
 public:
  explicit Machine(TestGraph& g) {
    Values readable = {graph.AddInput(values_.emplace_back(Draw(g)))};
    for (int index = 0; index < 12; ++index) {
      Operator op;
      for (int count = g.Between(0, 2); count > 0; --count)
        op.inputs.push_back(readable[g.Between(0, readable.size() - 1)]);
      for (int count = g.Between(0, 2); count > 0; --count)
        op.outputs.push_back(values_.emplace_back(Draw(g)));
      if (g.OneIn(3)) op.workspaces.push_back(values_.emplace_back(Draw(g)));
      if (index > 0 && g.OneIn(4)) op.after.emplace_back(g.Between(0, index - 1));
      for (int i = 0; i < std::min(op.inputs.size(), op.outputs.size()); ++i)
        op.aliases.push_back({i, int(g.Between(0, i))});
      const OpaqueGraph::Added added = graph.Add(op);
      readable.insert(readable.end(), added.outputs.begin(), added.outputs.end());
      operators_.emplace_back(op, added);
    }
    graph.AddOutput(output_ = readable[g.Between(0, readable.size() - 1)]);
  }

  bool RunsRight(const Assignment& plan) {
    plan_ = &plan;
    for (const SpaceId space : {kDram, kSram})
      memory_[space.index()].assign(plan.arena_bytes[space], -1);
    std::vector<bool> done(operators_.size());
    if (!Write(ValueId(0))) return false;
    for (const OperatorId id : plan.order) {
      const auto& [op, added] = operators_[id.index()];
      if (!Hold(op.inputs) || !std::ranges::all_of(op.after, [&](OperatorId other) -> bool {
            return done[other.index()];
          }))
        return false;
      Values written = added.outputs;
      written.insert(written.end(), added.workspaces.begin(), added.workspaces.end());
      if (!std::ranges::all_of(written, [&](ValueId value) { return Write(value); }) ||
          !Hold(written))
        return false;
      for (int i = 0; i < op.inputs.size(); ++i) {
        for (int w = 0; w < written.size(); ++w) {
          const bool allowed = std::ranges::count(op.aliases, Alias{w, i}) > 0 &&
                               plan.addresses[written[w]] == plan.addresses[op.inputs[i]];
          if (!allowed && Overlap(written[w], op.inputs[i])) return false;
        }
      }
      done[id.index()] = true;
    }
    return Hold({output_});
  }

  OpaqueGraph graph{{{"dram", 1}, {"sram", 4, 48}}};

 private:
  static OpaqueValue Draw(TestGraph& g) {
    return {.bytes = g.Between(1, 40), .alignment = g.OneOf({1, 1, 8}), .benefit = g.Between(0, 3)};
  }

  std::span<int> Bytes(ValueId value) {
    const auto [space, offset] = plan_->addresses[value];
    return std::span(memory_[space.index()]).subspan(offset, values_[value.index()].bytes);
  }

  bool Overlap(ValueId a, ValueId b) {
    return plan_->addresses[a].space == plan_->addresses[b].space &&
           Bytes(a).data() < &Bytes(b).back() + 1 && Bytes(b).data() < &Bytes(a).back() + 1;
  }

  bool Write(ValueId value) {
    const auto [space, offset] = plan_->addresses[value];
    const OpaqueValue& wanted = values_[value.index()];
    if (offset % std::max<int64_t>(wanted.alignment, space == kSram ? 4 : 1) != 0 ||
        offset + wanted.bytes > plan_->arena_bytes[space])
      return false;
    std::ranges::fill(Bytes(value), value.index());
    return true;
  }

  bool Hold(const Values& values) {
    return std::ranges::all_of(values, [&](ValueId value) {
      return plan_->addresses[value].offset + values_[value.index()].bytes <=
                 plan_->arena_bytes[plan_->addresses[value].space] &&
             std::ranges::count(Bytes(value), value.index()) == Bytes(value).size();
    });
  }

  std::vector<OpaqueValue> values_;
  std::vector<std::pair<Operator, OpaqueGraph::Added>> operators_;
  ValueId output_;
  const Assignment* plan_ = nullptr;
  std::vector<int> memory_[2];
};

TEST(OpaqueGraphTest, AssignmentsRunRightAndTheVerifierAgreesOnChangedOnes) {
  int verdicts[2] = {};
  int64_t plain = 0, best = 0;
  for (int seed = 0; seed < 100; ++seed) {
    TestGraph g(seed);
    Machine machine(g);
    const Assignment fixed = Must(machine.graph.Assign({.alias = false}));
    const Assignment good = Must(machine.graph.Assign({.reorder = true}));
    ASSERT_TRUE(std::ranges::is_sorted(fixed.order)) << seed;
    ASSERT_TRUE(machine.RunsRight(fixed) && machine.RunsRight(good)) << seed;
    ASSERT_OK(machine.graph.Verify(good)) << seed;
    ASSERT_LE(good.arena_bytes[kSram], 48);
    plain += fixed.arena_bytes[kDram];
    best += good.arena_bytes[kDram];
    for (int change = 0; change < 10; ++change) {
      Assignment changed = good;
      changed.arena_bytes[kDram] += 60;
      if (g.OneIn(2)) {
        changed.addresses[ValueId(g.Between(0, changed.addresses.size() - 1))].offset =
            g.Between(0, 20) * 8;
      } else {
        std::swap(changed.order[g.Between(0, 11)], changed.order[g.Between(0, 11)]);
      }
      const bool right = machine.RunsRight(changed);
      ASSERT_EQ(machine.graph.Verify(changed).ok(), right)
          << seed << " " << change << machine.graph.Verify(changed);
      ++verdicts[right];
    }
  }
  EXPECT_THAT(verdicts, testing::Each(testing::Gt(100)));
  EXPECT_LT(best, 0.9 * plain);
}

TEST(OpaqueGraphTest, AClashNamesTheValuesTheStepAndTheBytes) {
  OpaqueGraph graph;
  const ValueId x = graph.AddInput({"x", 256});
  const ValueId tail = graph.AddView(x, 128, 128);
  const ValueId y = graph.Add({.name = "first", .inputs = {x}, .outputs = {{"y", 128}}}).outputs[0];
  graph.AddOutput(
      graph.Add({.name = "second", .inputs = {tail, y}, .outputs = {{"z", 64}}}).outputs[0]);
  Assignment plan = Must(graph.Assign());
  EXPECT_EQ(plan.addresses[tail].offset, plan.addresses[x].offset + 128);
  plan.arena_bytes[kDram] = 512;
  plan.addresses = {{kDram, 0}, {}, {kDram, 256}, {kDram, 0}};
  EXPECT_OK(graph.Verify(plan));
  plan.addresses[ValueId(3)].offset = 192;
  EXPECT_THAT(graph.Verify(plan), AllOf(FailsWith("'x' is needed"),
                                        FailsWith("step 2 writes 'z' over its bytes 192 to 256")));
}

TEST(OpaqueGraphTest, AControlEdgeAcrossStreamsIsAWait) {
  OpaqueGraph graph;
  const OperatorId first = graph.Add({.stream = 1}).id,
                   second = graph.Add({.stream = 2, .after = {first}}).id;
  Assignment plan = Must(graph.Assign());
  EXPECT_EQ(plan.waits[second], std::vector{first});
  EXPECT_OK(graph.Verify(plan));
  plan.waits = {};
  EXPECT_THAT(graph.Verify(plan), FailsWith("no event separates it"));
}

TEST(OpaqueGraphTest, TheSmallSpaceGetsWhatGainsMostBesideWhatIsPinned) {
  OpaqueGraph graph({{"dram"}, {"sram", 16, 1000}});
  const Values made = graph
                          .Add({.outputs = {{"pinned", 400, 1, kSram},
                                            {"one", 560, 1, kDram, 10},
                                            {"two", 288, 1, kDram, 7},
                                            {"three", 288, 1, kDram, 7}}})
                          .outputs;
  const Assignment plan = Must(graph.Assign());
  std::vector<SpaceId> spaces;
  for (const ValueId value : made) spaces.push_back(plan.addresses[value].space);
  EXPECT_THAT(spaces, testing::ElementsAre(kSram, kDram, kSram, kSram));
  graph.Add({.inputs = {made[0]}, .outputs = {{"more", 700, 1, kSram}}});
  EXPECT_THAT(graph.Assign(),
              FailsWith("'sram' has a capacity of 1000 bytes, but what is pinned to it takes 110"));
}

TEST(OpaqueGraphTest, ABenefitSurvivesAnAliasAndAFullSpace) {
  OpaqueGraph graph({{"dram"}, {"sram", 16, 64}});
  const ValueId x = graph.AddInput({"x", 64});
  const Values made = graph
                          .Add({.inputs = {x},
                                .outputs = {{"y", 64, 1, kDram, 9}, {"large", 128, 1, kSram, 9}},
                                .aliases = {{0, 0}}})
                          .outputs;
  const Assignment plan = Must(graph.Assign());
  EXPECT_EQ(plan.addresses[made[0]].space, kSram);
  EXPECT_EQ(plan.addresses[made[1]].space, kDram);
}

TEST(CHeaderTest, AValueInAnOutputHasItsPlaceAndAnUnreadNodeItsStep) {
  TestGraph g;
  const ValueId first = g.Opaque({g.Input({4})}, {DType::kUint8, {16}});
  g.Output(g.Opaque({first}, {DType::kUint8, {16}}));
  g.graph().nodes[NodeId(1)].attributes.Set("aliases", Ints{0, 0});
  g.Opaque({}, {DType::kUint8, {0}});
  const Plan plan = Must(MakePlan(g.Share(), Target()));
  EXPECT_EQ(plan.steps.size(), 3);
  EXPECT_THAT(Must(CHeaderOf(plan, "n")),
              AllOf(HasSubstr("#define N_OUTPUT_V1 0\n"), HasSubstr("#define N_INPUT_V0 0\n"),
                    HasSubstr("(X) X(V1)\n")));
}

TEST(OpaqueGraphTest, MistakesAreNamed) {
  const auto verdict = [](const Operator& op) {
    OpaqueGraph graph;
    graph.AddInput({"x", 8});
    graph.Add(op);
    return graph.Assign().status();
  };
  EXPECT_THAT(verdict({.name = "f", .inputs = {ValueId(7)}}),
              FailsWith("'f': there is no value 7"));
  EXPECT_THAT(verdict({.after = {OperatorId(0)}}), FailsWith("no operator 0 before it"));
  EXPECT_THAT(verdict({.aliases = {{0, 0}}}), FailsWith("an alias names"));
  EXPECT_THAT(verdict({.outputs = {{"y", -1}}}), FailsWith("'y'"));
  EXPECT_THAT(verdict({.outputs = {{"y", 8, 3}}}), FailsWith("power of two"));
  EXPECT_THAT(verdict({.outputs = {{"y", 8, 1, kSram}}}), FailsWith("there is no space 1"));
}

TEST(CHeaderTest, NamesBecomeIdentifiersOfTheirOwn) {
  OpaqueGraph graph;
  const ValueId x = graph.AddInput({"a/b", 64});
  const ValueId y =
      graph.Add({.name = "*/ f", .inputs = {x}, .outputs = {{"a.b", 128}}}).outputs[0];
  const std::string header = Must(CHeaderOf(Must(graph.MakePlan()), "3 net"));
  const auto offset = [&](ValueId value) { return Must(graph.Assign()).addresses[value].offset; };
  EXPECT_THAT(header,
              AllOf(HasSubstr("#define PLAN_3_NET_ARENA_BYTES_HOST 192\n"),
                    HasSubstr(absl::StrCat("#define PLAN_3_NET_OFFSET_A_B ", offset(x), "\n")),
                    HasSubstr(absl::StrCat("#define PLAN_3_NET_OFFSET_A_B_2 ", offset(y), "\n")),
                    HasSubstr("X(___F, 0)")));
}

}  // namespace
}  // namespace memfit
