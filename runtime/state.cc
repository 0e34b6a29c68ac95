#include "memfit/runtime/state.h"

#include <algorithm>
#include <mutex>

#include "memfit/base/status.h"

namespace memfit {

void State::RunLock::lock() {
  while (holder_depth_.exchange(ForkDepth()) == ForkDepth()) holder_depth_.wait(ForkDepth());
}

void State::RunLock::unlock() {
  holder_depth_ = kFree;
  holder_depth_.notify_one();
}

absl::StatusOr<RunReport> State::Advance(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                         RunFunction run) {
  const std::lock_guard run_lock(run_lock_);
  MEMFIT_RETURN_IF_ERROR(LoadIfNeeded());
  std::vector<Tensor> all_inputs(inputs.begin(), inputs.end());
  all_inputs.insert(all_inputs.end(), values_.begin(), values_.end());
  std::vector<Tensor> all_outputs(outputs.begin(), outputs.end());
  all_outputs.resize(outputs.size() + size());
  MEMFIT_ASSIGN_OR_RETURN(RunReport report, run(all_inputs, all_outputs));
  const auto next = all_outputs.begin() + outputs.size();
  std::move(all_outputs.begin(), next, outputs.begin());
  const std::lock_guard lock(values_mutex_);
  std::move(next, all_outputs.end(), values_.begin());
  return report;
}

absl::StatusOr<std::vector<Tensor>> State::Values() {
  const std::lock_guard run_lock(run_lock_);
  MEMFIT_RETURN_IF_ERROR(LoadIfNeeded());
  return values_;
}

void State::Reset() {
  const std::lock_guard run_lock(run_lock_);
  const std::lock_guard lock(values_mutex_);
  values_.clear();
}

absl::Status State::LoadIfNeeded() {
  while (values_.size() < size()) {
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, Load(*initial_[values_.size()]));
    const std::lock_guard lock(values_mutex_);
    values_.push_back(Tensor::Share(literal));
  }
  return absl::OkStatus();
}

}  // namespace memfit
