// Tests that pools and arenas free the memory that goes unused, and keep what runs still need.
#include "memfit/base/scavenger.h"

#include <latch>
#include <list>

#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

constexpr int64_t kMiB = 1 << 20;

void Use(Arena& arena, const Context& context, int64_t bytes) {
  ASSERT_OK(Arena::Lease(arena).Take(context.host(), bytes, 64));
}

TEST(Scavenger, CallsUntilNoSurplusIsLeft) {
  std::latch calls(2);
  Scavenger scavenger([&] {
    calls.count_down();
    return !calls.try_wait();
  });
  scavenger.Schedule();
  calls.wait();
  EXPECT_TRUE(calls.try_wait());
}

TEST(Scavenger, APoolKeepsTheBlocksThatAreStillUsed) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const auto pool = std::make_shared<Pool>(audit);
  const Block held = Must(Block::Allocate(pool, 64 * kMiB));
  std::vector<Block> burst(20);
  for (Block& block : burst) block = Must(Block::Allocate(pool, 16 * kMiB));
  burst.clear();
  for (int round = 0; round < 3; ++round) {
    ASSERT_OK(Block::Allocate(pool, 16 * kMiB));
    pool->Scavenge();
  }
  EXPECT_EQ(pool->stats().reserved, (64 + 16) * kMiB);
  EXPECT_EQ(audit->requests(), 21);
  ASSERT_OK(Block::Allocate(pool, kMiB));
  pool->Scavenge();
  EXPECT_FALSE(pool->Scavenge());
  EXPECT_EQ(pool->stats().reserved, (64 + 1) * kMiB);
}

TEST(Scavenger, AnArenaKeepsOneCopy) {
  const Context context;
  Arena arena;
  std::list<Arena::Lease> leases;
  for (int i = 0; i < 8; ++i)
    ASSERT_OK(leases.emplace_back(arena).Take(context.host(), 32 * kMiB, 64));
  for (int round = 0; round < 3; ++round) arena.Scavenge();
  EXPECT_EQ(arena.bytes(), 8 * 32 * kMiB);
  leases.clear();
  arena.Scavenge();
  EXPECT_FALSE(arena.Scavenge());
  EXPECT_EQ(arena.bytes(), 32 * kMiB);
}

TEST(Scavenger, AnArenaForgetsOneLargeRun) {
  const Context context;
  for (const bool runs_follow : {false, true}) {
    Arena arena;
    Use(arena, context, kMiB);
    Use(arena, context, 100 * kMiB);
    for (int round = 0; round < 3; ++round) {
      std::optional<Arena::Lease> lease;
      if (runs_follow) {
        ASSERT_OK(lease.emplace(arena).Take(context.host(), kMiB, 64));
      }
      arena.Scavenge();
    }
    EXPECT_EQ(arena.bytes(), runs_follow ? kMiB : 0);
  }
}

TEST(Scavenger, AnArenaKeepsThePlaneThatSomeRunsNeed) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const Context context({.allocator = audit});
  Arena arena;
  for (int round = 0; round < 5; ++round) {
    for (const int64_t bytes : {100 * kMiB, kMiB, kMiB}) Use(arena, context, bytes);
    arena.Scavenge();
  }
  EXPECT_EQ(audit->requests(), 1);
}

}  // namespace
}  // namespace memfit
