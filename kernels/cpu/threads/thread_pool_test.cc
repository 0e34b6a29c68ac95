#include "memfit/kernels/cpu/threads/thread_pool.h"

#include <atomic>
#include <cfenv>
#include <chrono>
#include <latch>
#include <list>
#include <mutex>
#include <set>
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

// The threads that run a job whose parts all wait for each other, and for `others`.
std::set<std::thread::id> ThreadsOfJob(ThreadPool& pool, std::latch* others = nullptr) {
  std::vector<std::thread::id> ids(pool.threads());
  std::latch all(pool.threads());
  pool.Run(pool.threads(), [&](int part) {
    ids[part] = std::this_thread::get_id();
    (others != nullptr ? *others : all).arrive_and_wait();
  });
  return {ids.begin(), ids.end()};
}

TEST(ThreadPoolTest, PoolsThatTakeTurnsShareTheirWorkers) {
  std::list<ThreadPool> pools;
  for (int i = 0; i < 12; ++i) pools.emplace_back(2 + i % 3, 64);
  std::set<std::thread::id> threads;
  for (int round = 0; round < 3; ++round) {
    for (ThreadPool& pool : pools) threads.merge(ThreadsOfJob(pool));
    pools.pop_front();
  }
  EXPECT_EQ(threads.size(), 4);
}

TEST(ThreadPoolTest, PoolsThatRunAtOnceEachGetTheirThreads) {
  ThreadPool first(3, 7), second(4, 7);
  for (int round = 0; round < 20; ++round) {
    std::latch all(7);
    const std::jthread caller([&] { EXPECT_EQ(ThreadsOfJob(first, &all).size(), 3); });
    EXPECT_EQ(ThreadsOfJob(second, &all).size(), 4);
  }
}

TEST(ThreadPoolTest, PoolsThatRunAtOnceStayWithinTheCores) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  std::list<ThreadPool> pools;
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) pools.emplace_back(3, 3);
  for (ThreadPool& pool : pools) {
    callers.emplace_back([&] {
      for (int job = 0; job < 200; ++job) {
        ExpectEachPartOnce(pool, job % 7);
        pool.Run(3, [&](int) {
          std::this_thread::yield();
          const std::lock_guard lock(mutex);
          threads.insert(std::this_thread::get_id());
        });
      }
    });
  }
  callers.clear();
  EXPECT_LE(threads.size(), 4 + 2);
}

TEST(ThreadPoolTest, AWorkerThatComesFreeJoinsALongJob) {
  ThreadPool first(2, 2), second(2, 2);
  std::latch first_started(3), second_started(1), second_complete(2);
  const std::jthread caller([&] {
    first.Run(2, [&](int) {
      first_started.count_down();
      second_started.wait();
    });
  });
  first_started.arrive_and_wait();
  std::thread::id ids[2];
  second.Run(2, [&](int part) {
    if (part == 0) second_started.count_down();
    ids[part] = std::this_thread::get_id();
    second_complete.arrive_and_wait();
  });
  EXPECT_NE(ids[0], ids[1]);
}

TEST(ThreadPoolTest, HasMoreThreadsThanCoresIfAsked) {
  ThreadPool pool(6, 1);
  EXPECT_EQ(ThreadsOfJob(pool).size(), 6);
}

TEST(ThreadPoolTest, WorkersRoundAsTheCallerDoes) {
  ThreadPool pool(2);
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    std::latch both(2);
    pool.Run(2, [&](int) {
      EXPECT_EQ(std::fegetround(), mode);
      both.arrive_and_wait();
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
