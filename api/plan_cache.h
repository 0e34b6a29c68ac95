// The plans of one model, with their executors and the weights that they share.
#ifndef MEMFIT_API_PLAN_CACHE_H_
#define MEMFIT_API_PLAN_CACHE_H_

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/api/weights.h"
#include "memfit/graph/remainder.h"
#include "memfit/runtime/executor.h"

namespace memfit {

// Thread-safe. Finding a plan allocates nothing, and does not wait while another is being made.
class PlanCache {
 public:
  // What a plan is for. It borrows everything.
  struct Key {
    size_t inputs() const { return types.size() + tensors.size(); }
    const TensorType& type(size_t i) const { return types.empty() ? tensors[i].type() : types[i]; }
    std::vector<TensorType> InputTypes() const;

    // The inputs, as one or the other.
    std::span<const TensorType> types;
    std::span<const Tensor> tensors;

    // For a later stage of a mixed plan: its graph, the bytes of its answers, and its number.
    std::shared_ptr<const Remainder> remainder;
    std::string_view answers;
    int stage = 0;
  };

  struct Entry {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<const Executor> executor;  // Once it has been prepared.
  };

  // Keeps the `capacity` plans that were used last, times the most stages that a run has had.
  // `target` must outlive this.
  PlanCache(const Target& target, ExecutorOptions options, int capacity)
      : target_(target), options_(std::move(options)), capacity_(std::max(capacity, 1)) {}

  // Calls `make` if there is no plan for `key`.
  absl::StatusOr<Entry> Obtain(const Key& key, bool prepared,
                               absl::FunctionRef<absl::StatusOr<Plan>()> make);

  int64_t weight_bytes();
  const Target& target() const { return target_; }

 private:
  struct Kept {
    std::shared_ptr<const Remainder> remainder;
    std::string answers;
    Entry entry;
  };

  Entry Find(const Key& key);
  void Keep(const Key& key, const Entry& entry);
  absl::StatusOr<std::shared_ptr<const Executor>> Prepare(const std::shared_ptr<const Plan>& plan);

  const Target& target_;
  const ExecutorOptions options_;
  const int64_t capacity_;

  std::mutex making_;  // Guards the weights too.
  Weights weights_;

  std::mutex mutex_;
  std::list<Kept> kept_;  // The one used last comes first.
  int stages_ = 1;
};

}  // namespace memfit

#endif  // MEMFIT_API_PLAN_CACHE_H_
