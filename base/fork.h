// Keeps memfit usable in the child of a fork, whatever the parent's other threads were doing.
//
// A child has only the thread that forked, so a lock that another thread held would stay held.
// Each kind of critical section has its own remedy:
//
//   - A short one uses a ForkSafeMutex, which a fork takes first and frees in both processes.
//   - Loading, planning and calls into libraries with locks of their own hold a ForkGuard, for
//     which a fork waits.
//   - A fork does not wait for runs. What a run holds is stamped with ForkDepth(), by which the
//     child knows that the holder is gone.
#ifndef MEMFIT_BASE_FORK_H_
#define MEMFIT_BASE_FORK_H_

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace memfit {

namespace internal {
extern std::atomic<int> fork_depth;
}

// 0 in the process that loaded memfit, 1 in its children, 2 in theirs, and so on.
inline int ForkDepth() { return internal::fork_depth.load(std::memory_order_relaxed); }

// While a ForkGuard exists, a fork on another thread waits. Guards nest. The outermost one waits
// for pending forks, so it must not be created while a ForkSafe lock is held.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

// Registers functions that every fork calls, for the lifetime of this object. They must not refer
// to data on a thread's stack, since a child reuses the stacks of the threads that it lacks and may
// then fork again.
class AtFork {
 public:
  // Any handler may be empty. The last three are called while every ForkSafe lock is held.
  struct Handlers {
    std::function<bool()> try_lock;
    std::function<void()> unlock;
    std::function<void()> prepare, parent, child;
  };

  explicit AtFork(Handlers handlers);
  AtFork(const AtFork&) = delete;
  AtFork& operator=(const AtFork&) = delete;
  ~AtFork();

 private:
  std::list<Handlers>::iterator entry_;
};

// A lock that no other thread holds at a fork, so that the child finds it free and its data whole.
template <typename Lock>
class ForkSafe {
 public:
  void lock() { lock_->lock(); }
  void unlock() { lock_->unlock(); }

 private:
  const std::unique_ptr<Lock> lock_ = std::make_unique<Lock>();
  const AtFork at_fork_{{.try_lock = [held = lock_.get()] { return held->try_lock(); },
                         .unlock = [held = lock_.get()] { held->unlock(); }}};
};

using ForkSafeMutex = ForkSafe<std::mutex>;

}  // namespace memfit

#endif  // MEMFIT_BASE_FORK_H_
