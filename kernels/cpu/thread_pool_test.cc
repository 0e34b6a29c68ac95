#include "memfit/kernels/cpu/thread_pool.h"

#include <atomic>
#include <chrono>
#include <latch>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace memfit::cpu {
namespace {

// The counts are plain, so that ThreadSanitizer checks the pool's ordering too.
void ExpectEachPartOnce(ThreadPool& pool, int parts) {
  std::vector<int> calls(parts);
  pool.Run(parts, [&](int part) { calls[part] += ThreadPool::InJob(); });
  EXPECT_EQ(calls, std::vector<int>(parts, 1));
}

TEST(ThreadPoolTest, RunsEachPartOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.threads(), threads);
    for (int job = 0; job < 500; ++job) ExpectEachPartOnce(pool, job % 13);
    EXPECT_FALSE(ThreadPool::InJob());
  }
}

TEST(ThreadPoolTest, WakesWorkersThatSleep) {
  ThreadPool pool(3);
  for (int job = 0; job < 3; ++job) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::latch all(3);  // Only three threads at once get past it.
    pool.Run(3, [&](int) { all.arrive_and_wait(); });
    EXPECT_TRUE(all.try_wait());
  }
}

TEST(ThreadPoolTest, TakesNestedJobsAndSeveralCallers) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int job = 0; job < 200; ++job) pool.Run(4, [&](int) { ExpectEachPartOnce(pool, 5); });
    });
  }
}

TEST(ThreadPoolTest, SplitsOnlyWorkThatPays) {
  ThreadPool pool(3);
  for (const int count : {0, 1, 2, 7, 100}) {
    for (const int64_t elements : {10, 10'000'000}) {
      std::vector<int> visits(count);
      std::atomic<int> ranges = 0;
      pool.Split(count, elements, [&](int64_t begin, int64_t end) {
        ranges += begin < end;
        while (begin < end) ++visits[begin++];
      });
      EXPECT_EQ(visits, std::vector<int>(count, 1));
      EXPECT_EQ(ranges, std::min(count, elements == 10 ? 1 : 3));
    }
  }
}

}  // namespace
}  // namespace memfit::cpu
