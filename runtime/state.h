// State holds a model's values that persist between runs, such as a recurrent network's hidden
// state.
#ifndef MEMFIT_RUNTIME_STATE_H_
#define MEMFIT_RUNTIME_STATE_H_

#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/base/fork.h"
#include "memfit/graph/tensor/constant.h"
#include "memfit/runtime/run_options.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// Feeds the trailing outputs of each run to the trailing inputs of the next. A plan sees only
// ordinary inputs and outputs, so it never treats a state as a temporary, and a run never
// overwrites the state that it reads.
//
// Thread-safe: runs on one state take turns. The child of a fork has the values that the last
// finished run left.
class State {
 public:
  using RunFunction =
      absl::FunctionRef<absl::StatusOr<RunReport>(std::span<const Tensor>, std::span<Tensor>)>;

  explicit State(std::vector<ConstantPtr> initial) : initial_(std::move(initial)) {}

  size_t size() const { return initial_.size(); }

  // Calls `run` with the current values appended to `inputs`, and with null tensors for their next
  // values appended to `outputs`. Only a run that succeeds changes the state.
  absl::StatusOr<RunReport> Advance(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                    RunFunction run);

  // Returns the current values. Later runs do not change these tensors.
  absl::StatusOr<std::vector<Tensor>> Values();

  // Goes back to the initial values.
  void Reset();

 private:
  // A lock that is held for a whole run. A fork does not wait for it, and the child finds it free.
  class RunLock {
   public:
    void lock();
    void unlock();

   private:
    static constexpr int kFree = -1;
    std::atomic<int> holder_depth_ = kFree;  // The ForkDepth of the holder's process.
  };

  absl::Status LoadIfNeeded();

  const std::vector<ConstantPtr> initial_;
  RunLock run_lock_;
  ForkSafeMutex values_mutex_;  // Held, as well as run_lock_, while values_ changes.
  std::vector<Tensor> values_;  // Loaded from initial_ on first use.
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_STATE_H_
