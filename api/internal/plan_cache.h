// The plans of one model, with their executors and the weights that they share.
#ifndef MEMFIT_API_INTERNAL_PLAN_CACHE_H_
#define MEMFIT_API_INTERNAL_PLAN_CACHE_H_

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/api/internal/weights/weights.h"
#include "memfit/base/fork.h"
#include "memfit/base/scavenger.h"
#include "memfit/graph/specialize/deferred_graph.h"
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
    std::shared_ptr<const DeferredGraph> deferred_graph;
    std::string_view answers;
    int stage = 0;
  };

  struct Entry {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<const Executor> executor;  // Once it has been prepared.
  };

  // Keeps the `capacity` plans that were used last, and fewer, down to two, if they take more than
  // `max_bytes`. Both counts are multiplied by the most stages that a run has had. `target` must
  // outlive this.
  PlanCache(const Target& target, ExecutorOptions options, int capacity, int64_t max_bytes);

  // Calls `make` with the inputs' types if there is no plan for `key`.
  absl::StatusOr<Entry> Obtain(
      const Key& key, bool prepared,
      absl::FunctionRef<absl::StatusOr<Plan>(std::vector<TensorType>)> make);

  // Makes the constants of a plan that will not run, and holds them until another plan is prepared.
  // That one and later ones share those that they have in common with it.
  absl::Status PreloadWeights(const Plan& plan);

  int64_t weight_bytes();
  const Target& target() const { return target_; }

 private:
  struct Kept {
    std::shared_ptr<const DeferredGraph> deferred_graph;
    std::string answers;
    Entry entry;
    int64_t bytes = 0;  // What dropping it would free, by estimate.
  };

  Entry Find(const Key& key);
  void Keep(const Key& key, const Entry& entry, int64_t bytes);
  static int64_t BytesOf(const std::list<Kept>& plans);
  absl::StatusOr<std::shared_ptr<const Executor>> Prepare(const std::shared_ptr<const Plan>& plan);

  const Target& target_;
  const ExecutorOptions options_;
  const int64_t capacity_;
  const int64_t max_bytes_;

  std::mutex making_;  // Guards the weights too. Held only under a ForkGuard.
  Weights weights_;
  std::shared_ptr<const void> preloaded_;

  ForkSafeMutex mutex_;
  std::list<Kept> kept_;  // The one used last comes first.
  int stages_ = 1;

  Scavenger heap_trimmer_;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_PLAN_CACHE_H_
