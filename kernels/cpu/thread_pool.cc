#include "memfit/kernels/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "hwy/cache_control.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kElementsPerThread = 16384;
constexpr std::chrono::microseconds kSpinTime(1000);

thread_local bool in_job = false;

// Yields now and then, in case the thread that it waits for needs this core.
bool SpinUntil(absl::FunctionRef<bool()> done, std::chrono::steady_clock::time_point deadline) {
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
      hwy::Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    while (this->threads() < threads) workers_.emplace_back(&ThreadPool::Work, this);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The process may start no more threads, and those that it has can do all the parts.
  }
  // A thread may allocate as it starts, which must not happen during a run.
  unfinished_ += std::ssize(workers_);
  SpinUntil([&] { return unfinished_ == 0; }, std::chrono::steady_clock::time_point::max());
}

ThreadPool::~ThreadPool() {
  unclaimed_ = kStop;
  unclaimed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool ThreadPool::InJob() { return in_job; }

void ThreadPool::Run(int parts, absl::FunctionRef<void(int)> part) {
  const bool was_in_job = std::exchange(in_job, true);
  if (parts <= 1 || workers_.empty() || busy_.exchange(true, std::memory_order_acquire)) {
    for (int i = 0; i < parts; ++i) part(i);
  } else {
    job_ = &part;
    unfinished_.store(parts - 1, std::memory_order_relaxed);
    unclaimed_ = parts - 1;
    unclaimed_.notify_all();
    part(0);
    while (TakePart()) {
    }
    SpinUntil([&] { return unfinished_.load(std::memory_order_acquire) == 0; },
              std::chrono::steady_clock::time_point::max());
    busy_.store(false, std::memory_order_release);
  }
  in_job = was_in_job;
}

int ThreadPool::PartsFor(int64_t elements) const {
  return std::clamp<int64_t>(elements / kElementsPerThread, 1, threads());
}

void ThreadPool::Split(int64_t count, int64_t elements,
                       absl::FunctionRef<void(int64_t, int64_t)> range) {
  const int64_t parts = std::min<int64_t>(PartsFor(elements), count);
  if (parts <= 1) return range(0, count);
  Run(parts, [&](int part) { range(count * part / parts, count * (part + 1) / parts); });
}

bool ThreadPool::TakePart() {
  int part = unclaimed_.load(std::memory_order_relaxed);
  do {
    if (part <= 0) return false;
  } while (!unclaimed_.compare_exchange_weak(part, part - 1, std::memory_order_acquire));
  (*job_)(part);
  unfinished_.fetch_sub(1, std::memory_order_release);
  return true;
}

void ThreadPool::Work() {
  in_job = true;
  --unfinished_;
  const auto called = [&] { return unclaimed_.load(std::memory_order_relaxed) != 0; };
  while (unclaimed_.load(std::memory_order_relaxed) != kStop) {
    if (!TakePart() && !SpinUntil(called, std::chrono::steady_clock::now() + kSpinTime))
      unclaimed_.wait(0);
  }
}

}  // namespace memfit::cpu
