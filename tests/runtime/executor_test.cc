// Tests the Executor on hand-made plans: its memory figures, errors, fallbacks and thread safety.
#include "memfit/runtime/executor.h"

#include <barrier>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <thread>

#include "memfit/tests/runtime/testing.h"

namespace {
thread_local int64_t heap_allocations = 0;
}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++heap_allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* const data = operator new(bytes, std::nothrow);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}
[[gnu::noinline]] void operator delete(void* data) noexcept { std::free(data); }
[[gnu::noinline]] void operator delete(void* data, size_t /*bytes*/) noexcept { std::free(data); }

namespace memfit {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr MemoryMode kModes[] = {MemoryMode::kAuto, MemoryMode::kStatic, MemoryMode::kDynamic,
                                 MemoryMode::kNoReuse};
constexpr int64_t kCount = 1008;  // So that the pool rounds these blocks up.
constexpr int64_t kBytes = 4 * kCount;

// a = -x; b = 2a; c = 3b; d = a + c; y = d. So y = -7x, and at most three blocks are live.
PlanBuilder Diamond(MemoryMode memory = MemoryMode::kAuto, int64_t count = kCount) {
  PlanBuilder builder(memory);
  const ValueId x = builder.Input(count);
  const ValueId a = builder.Add(count), b = builder.Add(count), c = builder.Add(count);
  const ValueId d = builder.Add(count);
  builder.AddSum({x}, a, -1);
  builder.AddSum({a}, b, 2);
  builder.AddSum({b}, c, 3);
  builder.AddSum({a, c}, d);
  builder.AddSum({d}, builder.Output(count));
  return builder;
}

std::vector<float> Ones(int64_t count = kCount) { return std::vector<float>(count, 1); }

absl::Status TryRun(const Executor& executor) {
  Tensor output;
  const absl::Status status = executor.Run(std::vector{TensorOf(Ones())}, {&output, 1}).status();
  EXPECT_EQ(static_cast<bool>(output), status.ok());
  return status;
}

TEST(Executor, ReportsWhatTheAllocatorsSee) {
  for (const auto& [mode, blocks] :
       {std::pair{MemoryMode::kStatic, 4}, {MemoryMode::kDynamic, 3}, {MemoryMode::kNoReuse, 5}}) {
    const ExecutorOptions options;
    const auto executor = Diamond(mode).Prepare(options);
    for (int run = 0; run < 2; ++run) {
      RunReport report;
      EXPECT_THAT(RunOn(*executor, Ones(), {}, &report), Each(-7));
      EXPECT_EQ(report.working_bytes, blocks * kBytes);
      EXPECT_EQ(report.working_bytes,
                options.arena->bytes() + options.context->host().pool->stats().peak);
      EXPECT_EQ(Name(report.memory), mode == MemoryMode::kDynamic ? "dynamic" : "static");
      EXPECT_FALSE(report.fell_back());
    }
  }
}

TEST(Executor, AStaticRunWithBoundOutputsAllocatesNothing) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const auto executor = Diamond().Prepare(OptionsOver(audit));
  const Tensor inputs[] = {TensorOf(Ones()), TensorOf(std::vector<float>(kCount, 2))};
  Tensor outputs[] = {TensorOf(Ones()), TensorOf(Ones())};
  ASSERT_OK(executor->Run({inputs, 1}, {outputs, 1}));
  const int64_t before = heap_allocations;
  const auto report = executor->Run({inputs + 1, 1}, {outputs + 1, 1});
  EXPECT_EQ(heap_allocations, before);
  EXPECT_GT(before, 0);
  EXPECT_EQ(audit->requests(), 1);
  EXPECT_EQ(report->working_bytes, 3 * kBytes);
  EXPECT_THAT(FloatsOf(outputs[0]), Each(-7));
  EXPECT_THAT(FloatsOf(outputs[1]), Each(-14));
}

TEST(Executor, RunsViewsInPlaceStepsConstantsAndEmptyValues) {
  for (const MemoryMode mode : kModes) {
    PlanBuilder builder(mode);
    const ValueId x = builder.Input(4), a = builder.Add(4), y = builder.Output(4);
    const ValueId w = builder.Add(1, StorageKind::kConstant), empty = builder.Add(0);
    builder.AddSum({builder.View(x, 4, 3, -1), builder.View(w, 4, 0, 0)}, a);
    const ValueId doubled = builder.View(a, 4);
    builder.AddSum({a}, doubled, 2);
    builder.AddStep({ValueId(), x}, {empty, builder.Output(0)}, [](const Launch& launch) {
      EXPECT_EQ(launch.inputs[0], nullptr);
      EXPECT_THAT(launch.outputs, Each(testing::NotNull()));
      return absl::OkStatus();
    });
    builder.AddSum({doubled}, y);
    Constants constants{.owner = std::make_shared<float>(10)};
    constants.addresses.resize(builder.plan.storages.size());
    constants.addresses[builder.plan.placements[w].storage] =
        static_cast<const std::byte*>(constants.owner.get());
    EXPECT_THAT(Executor::Prepare(builder.Finish(), builder.kernels), FailsWith("has no address"));
    const auto executor =
        Must(Executor::Prepare(builder.Finish(), builder.kernels, std::move(constants)));
    EXPECT_THAT(RunOn(*executor, {1, -2, 3, -4}), ElementsAre(12, 26, 16, 22));
    EXPECT_THAT(RunOn(*executor, {0, 0, 0, 1}), ElementsAre(22, 20, 20, 20));
  }
}

TEST(Executor, KeepsAMixedPlanPartlyInTheArena) {
  PlanBuilder builder = Diamond();
  builder.plan.storages[StorageId(1)].kind = StorageKind::kDynamic;
  RunReport report;
  EXPECT_THAT(RunOn(*builder.Prepare(), Ones(), {}, &report), Each(-7));
  EXPECT_EQ(report.memory, MemoryUse::kMixed);
  EXPECT_EQ(report.working_bytes, 3 * kBytes);
}

TEST(Executor, RefusesWrongOperandsByName) {
  PlanBuilder builder;
  const ValueId a = builder.Input(2), b = builder.Input(2);
  builder.AddSum({a, b}, builder.Output(2));
  builder.AddSum({a}, builder.Output(2));
  const auto executor = builder.Prepare();
  const Block block = TensorOf(Ones(8)).block();
  const auto at = [&](int i) { return Must(Tensor::View({DType::kFloat32, {2}}, block, 4 * i)); };
  const auto run = [&](const std::vector<Tensor>& inputs, std::vector<Tensor> outputs) {
    return executor->Run(inputs, outputs).status();
  };
  const std::vector<float> fixed = Ones(2);
  EXPECT_OK(run({at(0), at(1)}, {at(3), at(5)}));
  EXPECT_THAT(run({at(0), at(1)}, {at(2), {}}), FailsWith("output 'v2' overlaps input 'v1'"));
  EXPECT_THAT(run({at(1), at(1)}, {{}, at(0)}), FailsWith("output 'v3' overlaps input 'v"));
  EXPECT_THAT(run({at(0), at(0)}, {at(4), at(3)}), FailsWith("output 'v3' overlaps output 'v2'"));
  EXPECT_THAT(run({at(0)}, {{}, {}}), FailsWith("expected 2 inputs, but got 1"));
  EXPECT_THAT(run({at(0), at(0)}, {}), FailsWith("expected 2 outputs, but got 0"));
  EXPECT_THAT(run({at(0), {}}, {{}, {}}), FailsWith("input 'v1': no tensor"));
  EXPECT_THAT(run({TensorOf({1}), at(0)}, {{}, {}}),
              FailsWith("input 'v0': expected float32[2], but got float32[1]"));
  EXPECT_THAT(run({at(0), at(0)}, {Must(Tensor::Borrow({2}, fixed)), {}}),
              FailsWith("output 'v2': the tensor is read-only"));
}

TEST(Executor, RefusesAPlanThatItCannotRun) {
  const PlanBuilder builder = Diamond();
  EXPECT_THAT(Executor::Prepare(builder.Finish(), {}), FailsWith("0 kernels for 5 steps"));
  EXPECT_THAT(Executor::Prepare(builder.Finish(), builder.kernels, {},
                                {.places = {{"host", {DeviceKind::kCuda, 1}}}}),
              FailsWith("space 'host': the context has no device cuda:1"));
  const auto plan = builder.Finish();
  --plan->storages[StorageId(1)].references;
  EXPECT_THAT(Executor::Prepare(plan, builder.kernels), FailsWith("but 3 steps touch it"));
}

TEST(Executor, AResultOutlivesTheNextRunAndEverythingElse) {
  Tensor first;
  {
    const auto executor = Diamond().Prepare();
    ASSERT_OK(executor->Run(std::vector{TensorOf(Ones())}, {&first, 1}));
    EXPECT_THAT(RunOn(*executor, std::vector<float>(kCount, 2)), Each(-14));
  }
  EXPECT_THAT(FloatsOf(first), Each(-7));
}

TEST(Executor, FallsBackWhileTheArenaIsRefused) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const auto executor = Diamond().Prepare(OptionsOver(audit));
  audit->refuses = [](int64_t bytes) { return bytes >= 3 * kBytes; };
  RunReport report;
  EXPECT_THAT(RunOn(*executor, Ones(), {}, &report), Each(-7));
  EXPECT_THAT(report.fallback, FailsWith("the arena: refused by the test"));
  EXPECT_EQ(report.memory, MemoryUse::kDynamic);
  EXPECT_EQ(report.working_bytes, 3 * kBytes);
  for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kNoReuse}) {
    EXPECT_THAT(TryRun(*Diamond(mode).Prepare(OptionsOver(audit))),
                FailsWith("refused by the test"));
  }
  audit->refuses = nullptr;
  EXPECT_THAT(RunOn(*executor, Ones(), {}, &report), Each(-7));
  EXPECT_EQ(report.memory, MemoryUse::kStatic);
  EXPECT_FALSE(report.fell_back());
}

TEST(Executor, MeetsAnyLimitThatItsFigureMeets) {
  const auto under = [](MemoryMode mode, int64_t limit) {
    return Diamond(mode).Prepare(OptionsOver(std::make_shared<AuditedAllocator>(), limit));
  };
  for (const auto& [mode, limit, use] : {std::tuple{MemoryMode::kAuto, 4 * kBytes, "static"},
                                         {MemoryMode::kAuto, 4 * kBytes - 1, "dynamic"},
                                         {MemoryMode::kAuto, 3 * kBytes, "dynamic"},
                                         {MemoryMode::kDynamic, 3 * kBytes, "dynamic"}}) {
    const auto executor = under(mode, limit);
    for (int run = 0; run < 2; ++run) {
      RunReport report;
      EXPECT_THAT(RunOn(*executor, Ones(), {}, &report), Each(-7));
      EXPECT_EQ(Name(report.memory), use) << limit;
    }
  }
  EXPECT_THAT(TryRun(*under(MemoryMode::kAuto, 3 * kBytes - 1)),
              FailsWith("12096 bytes (11.81 KiB) are needed and 12095 bytes"));
  EXPECT_THAT(TryRun(*under(MemoryMode::kStatic, 4 * kBytes - 1)),
              FailsWith("16128 bytes (15.75 KiB) are needed and 16127 bytes"));
}

TEST(Executor, FreesAnotherPlansIdleArenaWhenItIsShort) {
  const ExecutorOptions shared = OptionsOver(std::make_shared<AuditedAllocator>(), 4 * kBytes);
  EXPECT_OK(TryRun(*Diamond(MemoryMode::kStatic).Prepare(shared)));
  ASSERT_GT(shared.arena->bytes(), kBytes);
  EXPECT_OK(TryRun(*Diamond(MemoryMode::kDynamic).Prepare(shared)));
}

TEST(Executor, SurvivesRunningOutAtEveryAllocation) {
  for (const MemoryMode mode : kModes) {
    int failures = 0;
    for (int k = 0; k < 8; ++k) {
      for (const bool only_once : {true, false}) {
        const auto audit = std::make_shared<AuditedAllocator>();
        const ExecutorOptions options = OptionsOver(audit);
        const auto executor = Diamond(mode).Prepare(options);
        audit->refuses = [&, n = -1](int64_t) mutable { return only_once ? ++n == k : ++n >= k; };
        if (const absl::Status status = TryRun(*executor); !status.ok()) {
          ++failures;
          EXPECT_FALSE(only_once);
          EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
          EXPECT_EQ(audit->live_blocks(), 0);
        }
        audit->refuses = nullptr;
        EXPECT_THAT(RunOn(*executor, Ones()), Each(-7));
      }
    }
    EXPECT_GE(failures, 2);
  }
}

TEST(Executor, AKernelThatFailsOrThrowsLeaksNothing) {
  for (const MemoryMode mode : kModes) {
    PlanBuilder builder = Diamond(mode);
    int launches = 0;
    builder.kernels[3] = [&, sum = builder.kernels[3]](const Launch& launch) {
      if (++launches == 2) throw std::runtime_error("thrown");
      return launches == 1 ? absl::ResourceExhaustedError("broken") : sum(launch);
    };
    const ExecutorOptions options;
    const auto executor = builder.Prepare(options);
    EXPECT_THAT(TryRun(*executor), FailsWith("node 'n3' (Opaque): broken"));
    EXPECT_THROW(TryRun(*executor).IgnoreError(), std::runtime_error);
    EXPECT_EQ(options.context->host().pool->stats().in_use, 0);
    EXPECT_THAT(RunOn(*executor, Ones()), Each(-7));
  }
}

TEST(Executor, EightThreadsRunAtOnceEachWithItsOwnKernelsAndFigure) {
  constexpr int kThreads = 8;
  for (const MemoryMode mode : {MemoryMode::kAuto, MemoryMode::kDynamic}) {
    PlanBuilder builder = Diamond(mode);
    std::barrier all_inside(kThreads);
    builder.kernels[2] = [&, sum = builder.kernels[2], busy = false](const Launch& launch) mutable {
      EXPECT_FALSE(std::exchange(busy, true));
      all_inside.arrive_and_wait();
      busy = false;
      return sum(launch);
    };
    const auto executor = builder.Prepare();
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int t = 0; t < kThreads; ++t) {
      threads.emplace_back([&, t] {
        for (int run = 0; run < 20; ++run) {
          RunReport report;
          EXPECT_THAT(RunOn(*executor, std::vector<float>(kCount, t + run), {}, &report),
                      Each(-7 * (t + run)));
          EXPECT_EQ(report.working_bytes, (mode == MemoryMode::kAuto ? 4 : 3) * kBytes);
        }
      });
    }
  }
}

}  // namespace
}  // namespace memfit
