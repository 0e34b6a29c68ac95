#include "memfit/api/internal/plan_cache.h"

#include <malloc.h>

#include <algorithm>

#include "memfit/api/internal/control_kernels.h"
#include "memfit/api/internal/plan_bytes.h"
#include "memfit/base/status.h"
#include "memfit/kernels/recipe.h"

namespace memfit {
namespace {

// This many plans stay cached however large they are, so that a caller who alternates between two
// shapes never plans again.
constexpr int64_t kMinCachedPlans = 2;

// That holds for each segment of a run, up to this many. A loop can have one for each of its trips.
constexpr int kMaxSegmentsKept = 16;

bool TrimHeap() {
  malloc_trim(0);
  return false;
}

absl::StatusOr<Kernel> Build(const Step& step) {
  if (step.recipe) return step.recipe->build();
  return absl::UnimplementedError("it has no kernel, so the graph can only be planned");
}

// Returns the kernel of each step that has no sub-plans. Steps that share a recipe share a kernel.
absl::StatusOr<std::vector<Kernel>> BuildKernels(const Plan& plan) {
  std::vector<Kernel> kernels;
  absl::flat_hash_map<const KernelRecipe*, Kernel> built;
  for (const Step& step : plan.steps) {
    Kernel& kernel = built[step.recipe.get()];
    if (!kernel && step.bodies.empty()) {
      const Node& node = plan.graph.nodes[step.nodes[0]];
      MEMFIT_ASSIGN_OR_RETURN(kernel, At(Build(step), Describe(plan.graph, node)));
    }
    kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace

std::vector<TensorType> PlanKey::InputTypes() const {
  std::vector<TensorType> all(inputs());
  for (size_t i = 0; i < all.size(); ++i) all[i] = type(i);
  return all;
}

PlanCache::PlanCache(const Target& target, ExecutorOptions options, int capacity, int64_t max_bytes)
    : target_(target),
      options_(std::move(options)),
      capacity_(std::max(capacity, 1)),
      max_bytes_(max_bytes),
      heap_trimmer_(TrimHeap) {}

// Trimming walks the whole process's heap, so a small model does without.
PlanCache::~PlanCache() {
  const bool frees_much = weights_.bytes() + BytesOf(cached_) > kRetainedBytes;
  cached_.clear();
  preloaded_.clear();
  if (frees_much) TrimHeap();
}

absl::StatusOr<PlanEntry> PlanCache::Obtain(
    const PlanKey& key, bool prepared,
    absl::FunctionRef<absl::StatusOr<Plan>(std::vector<TensorType>)> make) {
  PlanEntry entry = Find(key);
  if (entry.executor || (entry.plan && !prepared)) return entry;
  const ForkGuard guard;
  const std::lock_guard lock(planning_mutex_);
  entry = Find(key);  // Another thread may have made it meanwhile.
  if (entry.executor || (entry.plan && !prepared)) return entry;
  if (!entry.plan) {
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, make(key.InputTypes()));
    entry.plan = std::make_shared<Plan>(std::move(plan));
  }
  int64_t bytes = EstimateTableBytes(*entry.plan) + std::ssize(key.shape_inputs);
  if (prepared) {
    MEMFIT_ASSIGN_OR_RETURN(entry.executor, Prepare(entry.plan, bytes));
    if (!entry.plan->deferred_graph) preloaded_.clear();
  }
  Insert(key, entry, bytes);
  return entry;
}

absl::StatusOr<std::shared_ptr<const Executor>> PlanCache::Prepare(
    const std::shared_ptr<const Plan>& plan, int64_t& bytes) {
  MEMFIT_ASSIGN_OR_RETURN(std::vector<Kernel> kernels, BuildKernels(*plan));
  for (const StepId id : plan->steps.ids()) {
    const Step& step = plan->steps[id];
    if (step.bodies.empty()) continue;
    std::vector<PreparedBody> bodies;
    bodies.reserve(step.bodies.size());
    for (const std::shared_ptr<const Plan>& body : step.bodies)
      bodies.push_back(Prepare(body, bytes));
    MEMFIT_ASSIGN_OR_RETURN(kernels[id.index()], MakeControlKernel(*plan, step, bodies));
  }
  MEMFIT_ASSIGN_OR_RETURN(Weights::Supplied supplied, SupplyWeights(*plan, kernels));
  // Folded constants that no earlier plan has are taken to be for these shapes alone.
  bytes += std::min(supplied.new_bytes, FoldedConstantBytes(*plan));
  return Executor::Prepare(plan, std::move(kernels), std::move(supplied.constants), options_);
}

absl::Status PlanCache::PreloadWeights(const Plan& plan) {
  const ForkGuard guard;
  const std::lock_guard lock(planning_mutex_);
  for (const Plan* each : WithSubPlans(plan)) {
    for (const Step& step : each->steps) {
      if (!step.recipe && step.bodies.empty()) return Build(step).status();
    }
    MEMFIT_ASSIGN_OR_RETURN(const Weights::Supplied supplied, SupplyWeights(*each, {}));
    preloaded_.push_back(supplied.constants.owner);
  }
  return absl::OkStatus();
}

// The heap would keep the pages of the temporaries from which large weights were computed.
absl::StatusOr<Weights::Supplied> PlanCache::SupplyWeights(const Plan& plan,
                                                           std::span<Kernel> kernels) {
  Uploader uploader(options_);
  MEMFIT_ASSIGN_OR_RETURN(Weights::Supplied supplied,
                          weights_.Supply(plan, target_, uploader, kernels));
  if (supplied.new_bytes > kRetainedBytes) TrimHeap();
  return supplied;
}

int64_t PlanCache::weight_bytes() {
  const ForkGuard guard;
  const std::lock_guard lock(planning_mutex_);
  return weights_.bytes();
}

PlanEntry PlanCache::Find(const PlanKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(cached_, [&](const CachedPlan& cached) {
    const Graph& graph = cached.entry.plan->graph;
    const auto has_type = [&](ValueId input, size_t i) {
      return graph.values[input].type == key.type(i);
    };
    return cached.deferred_graph == key.deferred_graph && cached.shape_inputs == key.shape_inputs &&
           std::ranges::equal(graph.inputs, std::views::iota(size_t{0}, key.inputs()), has_type);
  });
  if (found == cached_.end()) return {};
  cached_.splice(cached_.begin(), cached_, found);
  return found->entry;
}

void PlanCache::Insert(const PlanKey& key, const PlanEntry& entry, int64_t bytes) {
  std::list<CachedPlan>
      evicted;  // These are freed after the lock is released, so that no run waits.
  std::unique_lock lock(mutex_);
  std::erase_if(cached_, [&](const CachedPlan& cached) { return cached.entry.plan == entry.plan; });
  cached_.push_front({key.deferred_graph, std::string(key.shape_inputs), entry, bytes});
  segments_ = std::max(segments_, key.segment + 1);
  const int64_t always_kept = kMinCachedPlans * std::min(segments_, kMaxSegmentsKept);
  while (std::ssize(cached_) > capacity_ * segments_ ||
         (std::ssize(cached_) > always_kept && BytesOf(cached_) > max_bytes_)) {
    evicted.splice(evicted.end(), cached_, std::prev(cached_.end()));
  }
  lock.unlock();
  // The heap keeps the pages of evicted plans, and those of the planner's temporaries.
  const bool frees_much = std::max(bytes, BytesOf(evicted)) > kRetainedBytes;
  evicted.clear();
  if (frees_much) heap_trimmer_.Schedule();
}

int64_t PlanCache::BytesOf(const std::list<CachedPlan>& plans) {
  int64_t bytes = 0;
  for (const CachedPlan& cached : plans) bytes += cached.bytes;
  return bytes;
}

}  // namespace memfit
