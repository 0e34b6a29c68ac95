// An LRU cache of a model's plans, keyed by input types. It also holds their executors and the
// weights that they share.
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

// Identifies a plan. A key borrows the spans and the string that it refers to.
struct PlanKey {
  size_t inputs() const { return types.size() + tensors.size(); }
  const TensorType& type(size_t i) const { return types.empty() ? tensors[i].type() : types[i]; }
  std::vector<TensorType> InputTypes() const;

  // The inputs, given either as types or as tensors.
  std::span<const TensorType> types;
  std::span<const Tensor> tensors;

  // For the plan of a deferred graph: that graph, the bytes of its shape inputs, and the number
  // of segments before it (see segments.h).
  std::shared_ptr<const DeferredGraph> deferred_graph;
  std::string_view shape_inputs;
  int segment = 0;
};

struct PlanEntry {
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const Executor> executor;  // Null until the plan is prepared.
};

// Thread-safe. Finding a plan allocates nothing, and does not wait while another is being made.
class PlanCache {
 public:
  // Keeps the `capacity` plans that were used last, and fewer, down to two, if they take more than
  // `max_bytes`. Both counts are multiplied by the most segments that a run has had, the second by
  // at most 16. `target` must outlive this.
  PlanCache(const Target& target, ExecutorOptions options, int capacity, int64_t max_bytes);
  ~PlanCache();

  // Returns the entry for `key`, calling `make` with the input types if there is no plan yet. With
  // `prepared`, it also builds the executor.
  absl::StatusOr<PlanEntry> Obtain(
      const PlanKey& key, bool prepared,
      absl::FunctionRef<absl::StatusOr<Plan>(std::vector<TensorType>)> make);

  // Computes and packs the constants of a trial plan, and holds them until the plan of a run's
  // last segment is prepared. Later plans share the constants that they have in common with the
  // trial plan.
  absl::Status PreloadWeights(const Plan& plan);

  int64_t weight_bytes();
  const Target& target() const { return target_; }

 private:
  struct CachedPlan {
    std::shared_ptr<const DeferredGraph> deferred_graph;
    std::string shape_inputs;
    PlanEntry entry;
    int64_t bytes = 0;  // An estimate of the bytes that evicting it would free.
  };

  PlanEntry Find(const PlanKey& key);
  void Insert(const PlanKey& key, const PlanEntry& entry, int64_t bytes);
  static int64_t BytesOf(const std::list<CachedPlan>& plans);
  // Builds the kernels, the weights and the executors of a plan and its sub-plans. Adds to `bytes`
  // an estimate of the constants that only they hold.
  absl::StatusOr<std::shared_ptr<const Executor>> Prepare(const std::shared_ptr<const Plan>& plan,
                                                          int64_t& bytes);
  absl::StatusOr<Weights::Supplied> SupplyWeights(const Plan& plan, std::span<Kernel> kernels);

  const Target& target_;
  const ExecutorOptions options_;
  const int64_t capacity_;
  const int64_t max_bytes_;

  std::mutex planning_mutex_;  // Serialises planning, and guards the weights. Needs a ForkGuard.
  Weights weights_;
  std::vector<std::shared_ptr<const void>> preloaded_;

  ForkSafeMutex mutex_;
  std::list<CachedPlan> cached_;  // The most recently used comes first.
  int segments_ = 1;              // The most segments that a run has had.

  Scavenger heap_trimmer_;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_PLAN_CACHE_H_
