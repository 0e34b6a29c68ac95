// SpinLock, for critical sections that nearly always last a few nanoseconds, such as a Pool's.
#ifndef MEMFIT_BASE_SPIN_LOCK_H_
#define MEMFIT_BASE_SPIN_LOCK_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

// True until the process starts a thread. glibc has it from 2.32 on.
extern "C" [[gnu::weak]] char __libc_single_threaded;  // NOLINT(bugprone-reserved-identifier)

namespace memfit {

// Locking and unlocking a std::mutex takes two atomic instructions, which would be two thirds of
// the time of a pool's request. This lock takes one, and none while the process has one thread.
// Unlocking does not wake waiters, so a waiter spins for a while and then sleeps between tries.
class SpinLock {
 public:
  void lock() {
    if (&__libc_single_threaded != nullptr && __libc_single_threaded != 0) {
      held_.store(true, std::memory_order_relaxed);
    } else if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      Contend();
    }
  }

  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void Contend() {
    for (int64_t tries = 0;
         held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries > 1000) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  std::atomic<bool> held_ = false;
};

}  // namespace memfit

#endif  // MEMFIT_BASE_SPIN_LOCK_H_
