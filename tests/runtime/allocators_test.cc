// Tests the host's allocators: DirectAllocator, Pool, SpillArena and MappedFileAllocator.
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "memfit/runtime/host/mapped_file_allocator.h"
#include "memfit/runtime/spill_arena.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Allocates and frees at random. Each block is filled with a byte of its own, which shows overlap.
void Churn(
    const std::shared_ptr<Allocator>& allocator, uint32_t seed, int rounds,
    const std::function<void()>& now_and_then = [] {}) {
  SCOPED_TRACE(absl::StrCat("seed ", seed));
  std::mt19937 random(seed);
  std::vector<Block> blocks(16);
  for (int round = 0; round < rounds; ++round) {
    const size_t index = random() % blocks.size();
    const auto tag = static_cast<std::byte>(16 * seed + index);
    Block& block = blocks[index];
    for (int64_t i = 0; i < block.size(); i += 1 + i / 16) ASSERT_EQ(block.data()[i], tag);
    if (block.size() > 0) {
      ASSERT_EQ(block.data()[block.size() - 1], tag);
    }
    const int64_t alignment = 1 << random() % 15;
    block = Must(Block::Allocate(allocator, 1 + random() % (2 << random() % 18), alignment));
    ASSERT_EQ(PaddingBefore(block.data(), alignment), 0);
    std::memset(block.data(), static_cast<int>(tag), block.size());
    if (random() % 20 == 0) now_and_then();
  }
}

TEST(Allocators, BlocksAreAlignedAndApartOnManyThreads) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const Context context({.allocator = audit});
  const Memory& host = context.host();
  const auto arena = std::make_shared<SpillArena>(host.direct);
  const std::shared_ptr<Allocator> allocators[] = {host.direct, host.pool, host.cache, arena};
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (uint32_t seed = 0; seed < 8; ++seed) {
      threads.emplace_back([&, seed] {
        Churn(allocators[seed % 4], seed, 1000,
              [&] { seed < 4 ? host.Trim() : arena->EndCycle(); });
      });
    }
  }
  host.Trim();
  EXPECT_EQ(host.pool->stats().reserved, 0);
  EXPECT_EQ(host.direct->stats().in_use, arena->plane_bytes());
}

TEST(DirectAllocator, CountsAndKeepsItsLimit) {
  const auto direct = std::make_shared<DirectAllocator>(std::make_shared<AuditedAllocator>(), 1000);
  Block block = Must(Block::Allocate(direct, 600));
  EXPECT_THAT(Block::Allocate(direct, 401), FailsWith("401 bytes are needed and 400 bytes are"));
  EXPECT_OK(Block::Allocate(direct, 400));
  EXPECT_THAT(direct->stats(), testing::FieldsAre(600, 600, 1000, 1000));
  direct->set_limit(10);
  EXPECT_THAT(Block::Allocate(direct, 1), FailsWith("0 bytes are available"));
}

TEST(Allocators, RefuseWhatNoMachineHas) {
  const Context context;
  for (const int64_t bytes : {int64_t{1} << 55, kNoLimit}) {
    EXPECT_EQ(context.host().pool->Allocate(bytes, 64).status().code(),
              absl::StatusCode::kResourceExhausted);
    EXPECT_FALSE(context.host().direct->Allocate(bytes, 64).ok());
  }
  EXPECT_THAT(Block::Allocate(context.host().pool, -1), FailsWith("-1 bytes"));
  EXPECT_THAT(Block::Allocate(context.host().pool, 8, 48), FailsWith("not a power of two"));
}

TEST(Pool, ReusesBlocksUpToTwiceTheSizeAndTrims) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const auto pool = std::make_shared<Pool>(audit);
  const std::byte* const first = Must(Block::Allocate(pool, 1000)).data();
  EXPECT_EQ(Must(Block::Allocate(pool, 512)).data(), first);
  const Block small = Must(Block::Allocate(pool, 400));
  EXPECT_EQ(audit->requests(), 2);
  EXPECT_THAT(pool->stats(), testing::FieldsAre(400, 1024 + 416, 1000, kNoLimit));
  pool->Trim();
  EXPECT_EQ(pool->stats().reserved, 416);
  EXPECT_EQ(audit->live_blocks(), 1);
}

TEST(Pool, TrimsItselfBeforeItFails) {
  const auto audit = std::make_shared<AuditedAllocator>();
  for (const auto& pool :
       {std::make_shared<Pool>(audit, 1000),
        std::make_shared<Pool>(std::make_shared<DirectAllocator>(audit, 1000))}) {
    EXPECT_OK(Block::Allocate(pool, 300));
    EXPECT_OK(Block::Allocate(pool, 1000));
    EXPECT_THAT(Block::Allocate(pool, 1001), FailsWith("1001 bytes are needed and 1000 bytes"));
  }
}

TEST(Pool, StaysBoundedWhileSizesKeepChanging) {
  const auto direct = std::make_shared<DirectAllocator>(std::make_shared<HostAllocator>());
  const auto pool = std::make_shared<Pool>(direct);
  for (int64_t bytes = 1000; bytes < 64 * kMiB; bytes += bytes / 20) {
    ASSERT_OK(Block::Allocate(pool, bytes));
    ASSERT_LE(direct->stats().in_use, 3 * bytes + kMiB);
  }
  std::mt19937 random(1);
  std::vector<Block> blocks(8);
  for (int round = 0; round < 5000; ++round) {
    blocks[random() % 8] = Must(Block::Allocate(pool, 1 + random() % (2 << random() % 26)));
    ASSERT_LE(direct->stats().in_use, 3 * pool->stats().peak + kMiB);
  }
}

TEST(Pool, LendsLargeBlocksBrieflyWithinItsBound) {
  const auto pool = std::make_shared<Pool>(std::make_shared<HostAllocator>());
  const std::byte* const large = Must(Block::Allocate(pool, kMiB)).data();
  for (int round = 0; round < 20; ++round) {
    std::vector<std::byte*> small(20);
    for (std::byte*& block : small) block = Must(pool->AllocateBriefly(8192, 64));
    EXPECT_TRUE(round > 0 || small[0] == large);
    ASSERT_OK(Block::Allocate(pool, kMiB));
    for (std::byte* block : small) pool->Free(block, 8192, 64);
    ASSERT_LE(pool->stats().reserved, 4 * pool->stats().peak + kMiB);
  }
}

TEST(SpillArena, ForgetsOneOutsizedCycle) {
  const auto arena = std::make_shared<SpillArena>(std::make_shared<AuditedAllocator>(), 1024);
  for (int cycle = 0; cycle < 20; ++cycle) {
    ASSERT_OK(Block::Allocate(arena, cycle == 0 ? 1 << 20 : 4096));
    if (cycle == 5) {
      EXPECT_EQ(arena->plane_bytes(), 1 << 20);
    }
    arena->EndCycle();
  }
  EXPECT_EQ(arena->plane_bytes(), 4096);
}

TEST(SpillArena, SpillsOnceThenFitsAndFreesEachBlockOnce) {
  const auto audit = std::make_shared<AuditedAllocator>();
  auto arena = std::make_shared<SpillArena>(audit, 1024);
  const auto cycle = [&] {
    std::vector<Block> blocks;
    for (const int64_t bytes : {1000, 2000, 3000})
      blocks.push_back(Must(Block::Allocate(arena, bytes)));
    return blocks;
  };
  cycle();
  EXPECT_EQ(arena->spilled_bytes(), 5000);
  for (int i = 0; i < 3; ++i) {
    arena->EndCycle();
    cycle();
    EXPECT_EQ(arena->spilled_bytes(), 0);
    EXPECT_EQ(arena->plane_bytes(), 1024 + 2048 + 3000);
    EXPECT_EQ(audit->requests(), 4);
  }
  ASSERT_OK(arena->Allocate(5000, 64));
  EXPECT_EQ(audit->live_blocks(), 2);
  arena.reset();
  EXPECT_EQ(audit->live_blocks(), 0);
}

TEST(MappedFileAllocator, TouchesNoFileAndLeavesNone) {
  const std::filesystem::path folder = testing::TempDir() + "/mapped";
  std::filesystem::create_directory(folder);
  std::ofstream(folder / "arena") << "mine";
  Churn(Must(MappedFileAllocator::Create(folder / "arena")), 1, 50);
  EXPECT_EQ(std::filesystem::file_size(folder / "arena"), 4);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 1);
  EXPECT_THAT(MappedFileAllocator::Create(folder / "no/arena"),
              FailsWith("no/arena: No such file"));
}

}  // namespace
}  // namespace memfit
