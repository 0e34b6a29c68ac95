// The lock-free queue behind a ThreadPool. It hands the parts of one job at a time from the calling
// thread to the workers (workers.h).
#ifndef MEMFIT_KERNELS_CPU_THREADS_JOB_QUEUE_H_
#define MEMFIT_KERNELS_CPU_THREADS_JOB_QUEUE_H_

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace memfit::cpu {

// Whether this thread is a worker, or a caller inside ThreadPool::Run.
inline thread_local bool in_job = false;

// The caller runs every part that no worker takes, so workers may come and go at any time.
class JobQueue {
 public:
  // These are for ThreadPool::Run. Only the thread that has acquired the queue may run a job.
  bool TryAcquire() { return !busy_.exchange(true, std::memory_order_acquire); }
  bool LacksWorkers() const { return workers_.load(std::memory_order_relaxed) < wanted_workers_; }
  void RunAndRelease(int parts, absl::FunctionRef<void(int)> part);

 private:
  friend class Workers;
  using Clock = std::chrono::steady_clock;

  // Claims a part and runs it in the caller's floating-point mode. Returns false if none was left.
  bool TakePart();

  // Spin and Sleep wait until there is an unclaimed part or `leaves` returns true. Spin gives up
  // after about a millisecond, and returns false. Whoever makes `leaves` true must call Wake.
  bool Spin(absl::FunctionRef<bool()> leaves) const;
  void Sleep(absl::FunctionRef<bool()> leaves);
  void Wake();

  // Forgets the current job and the workers, whose threads do not exist in the child of a fork.
  void ResetAfterFork();

  alignas(64) std::atomic<int> unclaimed_ = 0;  // No thread has taken parts 1 to `unclaimed_` yet.
  std::atomic<int> unfinished_ = 0;
  const absl::FunctionRef<void(int)>* job_ = nullptr;
  femode_t float_mode_{};

  // Workers seldom touch the following, so they stay in the caller's cache.
  alignas(64) std::atomic<bool> busy_ = false;
  std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> wakeups_ = 0;
  std::atomic<int> workers_ = 0;
  int wanted_workers_ = 0;  // Zero while no ThreadPool has this queue.
  int cores_ = 1;
  Clock::time_point next_recruiting_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_THREADS_JOB_QUEUE_H_
