// The threads that oneDNN and our own kernels share.
#ifndef MEMFIT_KERNELS_CPU_THREAD_POOL_H_
#define MEMFIT_KERNELS_CPU_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace memfit::cpu {

// Workers spin for about a millisecond after a job, because the next step is usually microseconds
// away, and then sleep. Thread-safe: while one caller has the workers, others work alone.
class ThreadPool {
 public:
  // `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return workers_.size() + 1; }

  // Whether the calling thread is inside a part of some job.
  static bool InJob();

  // Calls `part` with each of 0 to parts - 1, and returns when all have. Allocates nothing.
  void Run(int parts, absl::FunctionRef<void(int)> part);

  // How many threads it pays to give work on this many elements to.
  int PartsFor(int64_t elements) const;

  // Divides [0, count) between those threads.
  void Split(int64_t count, int64_t elements,
             absl::FunctionRef<void(int64_t begin, int64_t end)> range);

 private:
  bool TakePart();
  void Work();

  static constexpr int kStop = -1;

  alignas(64) std::atomic<int> unclaimed_ = 0;  // Parts 1 to this one have no thread yet.
  std::atomic<int> unfinished_ = 0;
  const absl::FunctionRef<void(int)>* job_ = nullptr;
  alignas(64) std::atomic<bool> busy_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_THREAD_POOL_H_
