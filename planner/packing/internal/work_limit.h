// Deterministic limits on the work of the packer's algorithms. They count work instead of time, so
// that a result is the same on every machine.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_WORK_LIMIT_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_WORK_LIMIT_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace memfit::packing {

// The work that an algorithm may do before it pauses. Work is counted in steps of the algorithms,
// weighted so that a unit takes about a nanosecond on a current core.
class WorkLimit {
 public:
  // `interrupted` must outlive the work limit. It is polled about ten thousand times a second.
  WorkLimit(int64_t work, absl::FunctionRef<bool()> interrupted)
      : allowed_(work), interrupted_(interrupted) {}

  void Spend(int64_t work) { spent_ += work; }
  // Gives up the rest of the work limit. For an algorithm that has nothing useful to do.
  void Yield() { allowed_ = 0; }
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

// Why a call that continues a search returned.
enum class Outcome {
  kFound,      // It found a packing.
  kExhausted,  // Every branch failed.
  kAbandoned,  // It reached its limit of failures, and should be restarted.
  kPaused,     // The work_limit is spent.
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_WORK_LIMIT_H_
