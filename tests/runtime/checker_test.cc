// Tests that RunOptions::check and AddressSanitizer catch deliberately faulty kernels.
#include "memfit/runtime/internal/checker.h"

#include "memfit/runtime/internal/asan.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using testing::ElementsAre;

float* Floats(const std::byte* data) {
  return reinterpret_cast<float*>(const_cast<std::byte*>(data));
}

// a = -x; the even elements of b = a, with a workspace; the odd ones = x; y = b. `fault` runs after
// the second kernel.
PlanBuilder WithFault(MemoryMode memory, const std::function<void(const Launch&)>& fault) {
  PlanBuilder builder(memory);
  const ValueId x = builder.Input(2), a = builder.Add(2), b = builder.Add(4);
  const ValueId even = builder.View(b, 2, 0, 2), odd = builder.View(b, 2, 1, 2);
  builder.AddSum({x}, a, -1);
  builder
      .AddStep({a, x}, {even},
               [=, sum = builder.SumKernel({a}, even, 1)](const Launch& launch) {
                 const absl::Status status = sum(launch);
                 fault(launch);
                 return status;
               })
      .workspaces = {builder.Workspace(10, 64)};
  builder.AddSum({x}, odd);
  builder.AddSum({b}, builder.Output(4));
  return builder;
}

TEST(Check, PassesARightPlanWithTheSameResultAndFigure) {
  for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
    const auto executor = WithFault(mode, [](const Launch& launch) {
                            EXPECT_EQ(PaddingBefore(launch.workspaces[0], 64), 0);
                            launch.workspaces[0][9] = {};
                          }).Prepare();
    RunReport plain, checked;
    EXPECT_THAT(RunOn(*executor, {1, 2}, {.check = true}, &checked), ElementsAre(-1, 1, -2, 2));
    EXPECT_THAT(RunOn(*executor, {1, 2}, {}, &plain), ElementsAre(-1, 1, -2, 2));
    EXPECT_EQ(checked.working_bytes, plain.working_bytes);
  }
}

// One step writes the even elements of one storage and the odd ones of another, at one offset.
TEST(Check, LeavesAloneTheBytesThatLiveStoragesShare) {
  PlanBuilder builder(MemoryMode::kStatic);
  const ValueId x = builder.Input(2);
  const ValueId even = builder.View(builder.Add(4), 2, 0, 2);
  const ValueId odd = builder.View(builder.Add(4), 2, 1, 2);
  builder.AddStep({x}, {even, odd}, [](const Launch& launch) {
    for (const size_t i : {0, 1}) {
      Floats(launch.outputs[0])[2 * i] = Floats(launch.inputs[0])[i];
      Floats(launch.outputs[1])[2 * i] = 10 * Floats(launch.inputs[0])[i];
    }
    return absl::OkStatus();
  });
  const ValueId copy = builder.Add(2);
  builder.AddSum({even}, copy);
  builder.AddSum({copy, odd}, builder.Output(2));
  const std::shared_ptr<Plan> plan = builder.Finish();
  plan->storages[plan->placements[odd].storage].offset =
      plan->storages[plan->placements[even].storage].offset;
  const auto executor = Must(Executor::Prepare(plan, builder.kernels));
  for (const bool check : {false, true})
    EXPECT_THAT(RunOn(*executor, {1, 2}, {.check = check}), ElementsAre(11, 22));
}

TEST(Check, NamesTheStepAndTheValueOfEachPlantedFault) {
  const std::pair<void (*)(const Launch&), std::string> faults[] = {
      {[](const Launch& l) { Floats(l.outputs[0])[3] = 0; },
       "node 'n1' (Opaque): step 1 wrote out of the bounds of its output 'v3', at byte 12 of 12"},
      {[](const Launch& l) { Floats(l.outputs[0])[-1000] = 0; }, "output 'v3', at byte -4000"},
      {[](const Launch& l) { Floats(l.outputs[0])[1] = 0; }, "output 'v3', at byte 4"},
      {[](const Launch& l) { Floats(l.outputs[0])[4] = Floats(l.inputs[0])[2]; }, "output 'v3'"},
      {[](const Launch& l) { Floats(l.outputs[0])[4] += 1; }, "output 'v3'"},
      {[](const Launch& l) { l.workspaces[0][10] = {}; }, "a workspace, at byte 10 of 10"},
      {[](const Launch& l) { Floats(l.inputs[0])[1] = 9; }, "step 1 changed its input 'v1'"},
      {[](const Launch& l) { Floats(l.inputs[1])[0] = 9; }, "step 1 changed its input 'v0'"},
      {[](const Launch& l) { Floats(l.inputs[1])[2] = 9; }, "bounds of its input 'v0'"}};
  for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
    for (const auto& [fault, message] : faults) {
      const Tensor x = TensorOf({1, 2});
      Tensor y;
      EXPECT_THAT(WithFault(mode, fault).Prepare()->Run({&x, 1}, {&y, 1}, {.check = true}),
                  FailsWith(message));
      EXPECT_THAT(FloatsOf(x), ElementsAre(1, 2));
    }
  }
}

TEST(Check, AllowsAStepInPlaceAndPoisonsWhatNobodyWrote) {
  PlanBuilder builder;
  const ValueId x = builder.Input(2), a = builder.Add(3), head = builder.View(a, 2);
  builder.AddSum({x}, head);
  builder.AddSum({a}, builder.View(a, 3), 2);
  builder.AddSum({a}, builder.Output(3));
  EXPECT_THAT(RunOn(*builder.Prepare(), {1, 2}, {.check = true}),
              ElementsAre(2, 4, testing::IsNan()));
}

TEST(Check, AsanSeesTheArenasDeadBytes) {
  if (!kHasAsan) GTEST_SKIP() << "needs --config=asan";
  const auto executor = WithFault(MemoryMode::kStatic, [](const Launch& launch) {
                          Floats(launch.outputs[0])[4] = 0;
                        }).Prepare();
  EXPECT_DEATH(RunOn(*executor, {1, 2}), "use-after-poison");
}

}  // namespace
}  // namespace memfit
