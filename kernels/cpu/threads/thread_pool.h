// The threads that oneDNN and our own kernels share.
#ifndef MEMFIT_KERNELS_CPU_THREADS_THREAD_POOL_H_
#define MEMFIT_KERNELS_CPU_THREADS_THREAD_POOL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace memfit::cpu {

class JobQueue;

// One model's share of the process's worker threads, which all ThreadPools have in common.
// Thread-safe: while one caller has this pool's workers, others work alone.
class ThreadPool {
 public:
  // `threads` counts the caller. Pools that run at once each get their `threads` while they fit
  // in `cores` together, which by default is UsableCores().
  explicit ThreadPool(int threads);
  ThreadPool(int threads, int cores);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // As it was asked for. Work is divided by this, and never by how many workers are free.
  int threads() const { return threads_; }

  // Whether the calling thread is inside a part of some job.
  static bool InJob();

  // Calls `part` with each of 0 to parts - 1, and returns when all have. Allocates nothing, unless
  // it has to start a worker: after a fork, or when more pools run at once than ever before.
  void Run(int parts, absl::FunctionRef<void(int)> part);

  // How many threads it pays to give work on this many elements to.
  int PartsFor(int64_t elements) const;

  // Divides [0, count) between those threads.
  void Split(int64_t count, int64_t elements,
             absl::FunctionRef<void(int64_t begin, int64_t end)> range);

 private:
  const int threads_;
  JobQueue* const queue_;  // Null for one thread.
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_THREADS_THREAD_POOL_H_
