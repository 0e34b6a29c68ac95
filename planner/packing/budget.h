// How much an algorithm may do before it pauses.
#ifndef MEMFIT_PLANNER_PACKING_BUDGET_H_
#define MEMFIT_PLANNER_PACKING_BUDGET_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace memfit::packing {

// Work is counted in steps of the algorithms, weighted so that a unit takes about a nanosecond on a
// current core. The count never depends on a clock.
class Budget {
 public:
  // `interrupted` must outlive it. It is asked about ten thousand times a second.
  Budget(int64_t work, absl::FunctionRef<bool()> interrupted)
      : allowed_(work), interrupted_(interrupted) {}

  void Spend(int64_t work) { spent_ += work; }
  // Ends the slice, for want of anything useful to do.
  void Forgo() { allowed_ = 0; }
  int64_t spent() const { return spent_; }

  bool Remains() {
    if (spent_ >= next_poll_) {
      next_poll_ = spent_ + kPollInterval;
      if (interrupted_()) allowed_ = 0;
    }
    return spent_ < allowed_;
  }

 private:
  static constexpr int64_t kPollInterval = 100'000;

  int64_t allowed_;
  absl::FunctionRef<bool()> interrupted_;
  int64_t spent_ = 0;
  int64_t next_poll_ = 0;
};

// How a stretch of a search ended.
enum class Outcome {
  kFound,      // A packing.
  kExhausted,  // Every branch failed.
  kAbandoned,  // It is time to start again.
  kPaused,     // The budget is spent.
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_BUDGET_H_
