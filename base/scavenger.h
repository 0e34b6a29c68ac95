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

// A cache keeps this many unused bytes for good, since giving them back would gain little.
inline constexpr int64_t kRetainedBytes = int64_t{8} << 20;

// Thread-safe. Declare it after the members that its function uses.
class Scavenger {
 public:
  // `scavenge` frees what has not been used since its previous call, and returns whether a surplus
  // is left. It is called on the background thread, at most once a second.
  explicit Scavenger(std::function<bool()> scavenge) : scavenge_(std::move(scavenge)) {}
  Scavenger(const Scavenger&) = delete;
  Scavenger& operator=(const Scavenger&) = delete;
  ~Scavenger() { Cancel(); }

  // Has the function called until it returns false. Only starting the thread allocates.
  void Schedule() {
    if (scheduled_at_depth_.load(std::memory_order_relaxed) != ForkDepth()) Enqueue();
  }

  // Waits for a call that is under way. There are no more until the next Schedule.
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
