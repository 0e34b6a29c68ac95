// Tests how an Arena grows, is shared between runs, and uses a caller's buffer or a mapped file.
#include "memfit/runtime/arena.h"

#include <thread>

#include "memfit/runtime/host/mapped_file_allocator.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using testing::Each;
using testing::ElementsAre;

// Copies its one input to its output through two values of `count` floats: an arena of 8 * `count`.
PlanBuilder Wide(int64_t count, MemoryMode memory = MemoryMode::kAuto) {
  PlanBuilder builder(memory);
  const ValueId x = builder.Input(1), a = builder.Add(count), b = builder.Add(count);
  builder.AddSum({builder.View(x, count, 0, 0)}, a);
  builder.AddSum({a}, b);
  builder.AddSum({builder.View(b, 1, count - 1)}, builder.Output(1));
  return builder;
}

TEST(Arena, GrowsUnderAPlanThatHasRunAndIsAsLargeAsTheLargest) {
  // The limit leaves no room for the old plane beside the new one.
  const ExecutorOptions options = OptionsOver(std::make_shared<AuditedAllocator>(), 8 * 4096 + 64);
  const auto small = Wide(1024, MemoryMode::kStatic).Prepare(options);
  const auto large = Wide(4096, MemoryMode::kStatic).Prepare(options);
  EXPECT_THAT(RunOn(*small, {1}), ElementsAre(1));
  EXPECT_EQ(options.arena->bytes(), 8 * 1024);
  EXPECT_THAT(RunOn(*large, {2}), ElementsAre(2));
  RunReport report;
  EXPECT_THAT(RunOn(*small, {3}, {}, &report), ElementsAre(3));
  EXPECT_EQ(report.working_bytes, 8 * 1024 + 4);
  EXPECT_EQ(options.arena->bytes(), 8 * 4096);
}

TEST(Arena, ReleaseReturnsThePagesAndTheNextRunIsRight) {
  constexpr int64_t kCount = 1 << 20;
  const ExecutorOptions options;
  const auto executor = Wide(kCount).Prepare(options);
  for (const float x : {1, 2, 3}) {
    EXPECT_THAT(RunOn(*executor, {x}), ElementsAre(x));
    const int64_t before = ResidentBytes();
    options.arena->Release();
    EXPECT_GE(before - ResidentBytes(), 7 * kCount);
    EXPECT_EQ(options.arena->bytes(), 0);
  }
}

TEST(Arena, AlignsEachWorkspaceInACallersMisalignedBuffer) {
  PlanBuilder builder(MemoryMode::kStatic);
  const ValueId x = builder.Input(1), a = builder.Add(1);
  builder.plan.storages[builder.plan.placements[a].storage].bytes = 7;
  builder.AddSum({x}, a);
  std::vector<std::byte> buffer(2048);
  const ValueId y = builder.Output(1);
  builder
      .AddStep({a}, {y},
               [&, sum = builder.SumKernel({a}, y, 1)](const Launch& launch) {
                 EXPECT_EQ(PaddingBefore(launch.workspaces[0], 128), 0);
                 EXPECT_EQ(PaddingBefore(launch.workspaces[1], 512), 0);
                 EXPECT_THAT(launch.workspaces, Each(testing::AllOf(testing::Gt(buffer.data()),
                                                                    testing::Lt(&buffer.back()))));
                 return sum(launch);
               })
      .workspaces = {builder.Workspace(13, 128), builder.Workspace(101, 512)};
  Arena arena({.buffers = {Block(std::span(buffer).subspan(1))}});
  EXPECT_THAT(RunOn(*builder.Prepare(), {5}, {.arena = &arena}), ElementsAre(5));
  EXPECT_EQ(arena.bytes(), 0);
}

TEST(Arena, WhatDoesNotFitTheCallersBufferSpills) {
  const Block buffer = Must(Block::Allocate(std::make_shared<HostAllocator>(), 5000));
  ExecutorOptions options = OptionsOver(std::make_shared<AuditedAllocator>());
  options.arena = std::make_shared<Arena>(ArenaOptions{.buffers = {buffer}});
  RunReport report;
  EXPECT_THAT(RunOn(*Wide(1024).Prepare(options), {5}, {}, &report), ElementsAre(5));
  EXPECT_EQ(report.memory, MemoryUse::kMixed);
  EXPECT_THAT(report.fallback, FailsWith("8192 bytes (8.00 KiB) are needed and 5000 bytes"));
  EXPECT_EQ(options.context->host().pool->stats().peak, 4096 + 4);

  Tensor output;
  EXPECT_THAT(Wide(1024, MemoryMode::kStatic)
                  .Prepare(options)
                  ->Run(std::vector{TensorOf({1})}, {&output, 1}),
              FailsWith("the arena's buffer: out of memory"));
  const Tensor inside = Must(Tensor::View({DType::kFloat32, {1}}, buffer));
  EXPECT_THAT(Wide(16).Prepare(options)->Run({&inside, 1}, {&output, 1}),
              FailsWith("the arena overlaps input 'v0'"));
}

TEST(Arena, RunsTakeTurnsWithOneCopy) {
  const ExecutorOptions options{.arena = std::make_shared<Arena>(ArenaOptions{.max_copies = 1})};
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int t = 1; t <= 8; ++t) {
      threads.emplace_back([&, t] {
        const auto executor = Wide(1024 * t).Prepare(options);
        for (int run = 0; run < 20; ++run) {
          EXPECT_THAT(RunOn(*executor, {1.0F * t + run}), ElementsAre(t + run));
          EXPECT_LE(options.arena->bytes(), 8 * 8192);
          if (run % 7 == t) options.arena->Release();
        }
      });
    }
  }
}

TEST(Arena, AMappedFileIsOutsideTheLimit) {
  ExecutorOptions options = OptionsOver(nullptr, 1024);
  options.arena = std::make_shared<Arena>(ArenaOptions{
      .host_allocator = Must(MappedFileAllocator::Create(testing::TempDir() + "/arena"))});
  EXPECT_THAT(RunOn(*Wide(1 << 16, MemoryMode::kStatic).Prepare(options), {4}), ElementsAre(4));
}

}  // namespace
}  // namespace memfit
