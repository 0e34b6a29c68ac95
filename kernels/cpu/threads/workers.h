// The process's one set of worker threads.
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

  // A queue for one ThreadPool, until it is closed.
  JobQueue& Open(int wanted_workers, int cores);
  void Close(JobQueue& queue);

  // Finds workers for a queue that the caller has acquired: those of idle queues, then new ones,
  // and then a fair share of those of busy queues.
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
  std::list<JobQueue> queues_;  // Reused and never freed: a worker may still read one that it left.
  JobQueue unassigned_;         // It never has a job.
  const AtFork at_fork_{{.child = [this] { ResetAfterFork(); }}};
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_THREADS_WORKERS_H_
