// The parallel-for of the CPU kernels, both memfit's own and oneDNN's. A job is one call of Run,
// and is divided into numbered parts.
#ifndef MEMFIT_KERNELS_CPU_THREADS_THREAD_POOL_H_
#define MEMFIT_KERNELS_CPU_THREADS_THREAD_POOL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace memfit::cpu {

class JobQueue;

// One model's share of the process's worker threads (workers.h), which all ThreadPools draw on.
// Thread-safe: while one caller has this pool's workers, any other runs all its parts itself.
class ThreadPool {
 public:
  // `threads` includes the caller. Pools that run at the same time each get their `threads`, as
  // long as the total fits in `cores`, which by default is UsableCores().
  explicit ThreadPool(int threads);
  ThreadPool(int threads, int cores);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // The number of threads that was requested. Kernels divide their work by this number, and never
  // by how many workers are free.
  int threads() const { return threads_; }

  // Whether the calling thread is inside a part of some job.
  static bool InJob();

  // Calls `part` with each of 0 to parts - 1, and returns when all have. Allocates nothing, unless
  // it has to start a worker: after a fork, or when more pools run at once than ever before.
  void Run(int parts, absl::FunctionRef<void(int)> part);

  // Returns how many threads are worth using for work on this many elements.
  int PartsFor(int64_t elements) const;

  // Divides [0, count) into at most PartsFor(elements) ranges, and calls `range` on each in
  // parallel.
  void Split(int64_t count, int64_t elements,
             absl::FunctionRef<void(int64_t begin, int64_t end)> range);

 private:
  const int threads_;
  JobQueue* const queue_;  // Null for one thread.
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_THREADS_THREAD_POOL_H_
