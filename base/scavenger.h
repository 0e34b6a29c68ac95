// Gives cached memory back once it has gone unused for a while, even if no call follows.
//
// One background thread serves all the caches. It exists only while some cache holds a surplus, so
// a caller whose runs all need about the same few blocks never starts it.
#ifndef MEMFIT_BASE_SCAVENGER_H_
#define MEMFIT_BASE_SCAVENGER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "memfit/base/fork.h"

namespace memfit {

// A cache may keep this many unused bytes indefinitely, since freeing them would gain little.
inline constexpr int64_t kRetainedBytes = int64_t{8} << 20;

// A cache's registration with the background thread. Thread-safe. Declare it after the members that
// its function uses, so that it is destroyed before them.
class Scavenger {
 public:
  // `scavenge` frees what has not been used since its previous call, and returns whether a surplus
  // is left. It is called on the background thread, at most once a second.
  explicit Scavenger(std::function<bool()> scavenge) : scavenge_(std::move(scavenge)) {}
  Scavenger(const Scavenger&) = delete;
  Scavenger& operator=(const Scavenger&) = delete;
  ~Scavenger() { Cancel(); }

  // Makes the thread call the function periodically, until it returns false. Only starting the
  // thread allocates.
  void Schedule() {
    if (scheduled_at_depth_.load(std::memory_order_relaxed) != ForkDepth()) Enqueue();
  }

  // Waits for any call in progress, and prevents further calls until the next Schedule.
  void Cancel();

 private:
  friend class ScavengerThread;
  static constexpr int kNotScheduled = -1;

  void Enqueue();

  const std::function<bool()> scavenge_;
  // The ForkDepth of the process that has this in its queue. A child starts with an empty queue.
  std::atomic<int> scheduled_at_depth_ = kNotScheduled;
};

}  // namespace memfit

#endif  // MEMFIT_BASE_SCAVENGER_H_
