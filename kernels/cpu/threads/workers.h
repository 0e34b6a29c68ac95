// The process's one set of worker threads, and their assignment to the JobQueues of the
// ThreadPools.
#ifndef MEMFIT_KERNELS_CPU_THREADS_WORKERS_H_
#define MEMFIT_KERNELS_CPU_THREADS_WORKERS_H_

#include <pthread.h>

#include <atomic>
#include <list>

#include "memfit/base/fork.h"
#include "memfit/kernels/cpu/threads/job_queue.h"

namespace memfit::cpu {

// Each worker serves one queue, and stays with it until another queue needs it. So a steady caller
// keeps the same workers and takes no lock.
//
// There are as many workers as the most demanding queue has wanted. More start only when several
// queues are busy at once and there are cores left for them. All end when the last queue is closed.
// The child of a fork starts its own when it first needs them. Thread-safe.
class Workers {
 public:
  static Workers& Get();

  // Open returns a queue that belongs to one ThreadPool until it is passed to Close.
  JobQueue& Open(int wanted_workers, int cores);
  void Close(JobQueue& queue);

  // Finds workers for a queue that the caller has acquired. It first takes the workers of idle
  // queues, then starts new ones, and last takes a fair share from busy queues.
  void Recruit(JobQueue& queue);

 private:
  struct alignas(64) Worker {
    std::atomic<JobQueue*> queue = nullptr;  // Null tells the worker to end.
    pthread_t thread{};  // Unlike a std::thread, a child process can simply drop this.
  };

  Workers() = default;

  bool Start(JobQueue& queue);
  static void Move(Worker& worker, JobQueue* to);
  void Work(Worker& worker);
  bool MoveToUnclaimedParts(Worker& worker);
  void ResetAfterFork();

  ForkSafeMutex mutex_;
  std::list<Worker> workers_;
  std::list<JobQueue> queues_;  // Never freed, since a worker may still read a queue that it left.
  JobQueue unassigned_;         // Parks the workers of closed queues. It never has a job.
  const AtFork at_fork_{{.child = [this] { ResetAfterFork(); }}};
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_THREADS_WORKERS_H_
