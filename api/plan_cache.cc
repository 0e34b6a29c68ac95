#include "memfit/api/plan_cache.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/kernels/recipe.h"

namespace memfit {
namespace {

absl::StatusOr<Kernel> Build(const Step& step) {
  if (step.recipe) return step.recipe->build();
  return absl::UnimplementedError("it has no kernel, so the graph can only be planned");
}

}  // namespace

std::vector<TensorType> PlanCache::Key::InputTypes() const {
  std::vector<TensorType> all(inputs());
  for (size_t i = 0; i < all.size(); ++i) all[i] = type(i);
  return all;
}

absl::StatusOr<PlanCache::Entry> PlanCache::Obtain(const Key& key, bool prepared,
                                                   absl::FunctionRef<absl::StatusOr<Plan>()> make) {
  Entry entry = Find(key);
  if (entry.executor || (entry.plan && !prepared)) return entry;
  const std::lock_guard lock(making_);
  entry = Find(key);  // Another thread may have made it meanwhile.
  if (!entry.plan) {
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, make());
    entry.plan = std::make_shared<Plan>(std::move(plan));
  }
  if (prepared && !entry.executor) {
    MEMFIT_ASSIGN_OR_RETURN(entry.executor, Prepare(entry.plan));
  }
  Keep(key, entry);
  return entry;
}

int64_t PlanCache::weight_bytes() {
  const std::lock_guard lock(making_);
  return weights_.bytes();
}

PlanCache::Entry PlanCache::Find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(kept_, [&](const Kept& kept) {
    const Graph& graph = kept.entry.plan->graph;
    const auto has_type = [&](ValueId input, size_t i) {
      return graph.values[input].type == key.type(i);
    };
    return kept.remainder == key.remainder && kept.answers == key.answers &&
           std::ranges::equal(graph.inputs, std::views::iota(size_t{0}, key.inputs()), has_type);
  });
  if (found == kept_.end()) return {};
  kept_.splice(kept_.begin(), kept_, found);
  return found->entry;
}

void PlanCache::Keep(const Key& key, const Entry& entry) {
  const std::lock_guard lock(mutex_);
  std::erase_if(kept_, [&](const Kept& kept) { return kept.entry.plan == entry.plan; });
  kept_.push_front({key.remainder, std::string(key.answers), entry});
  stages_ = std::max(stages_, key.stage + 1);
  if (std::ssize(kept_) > capacity_ * stages_) kept_.pop_back();
}

absl::StatusOr<std::shared_ptr<const Executor>> PlanCache::Prepare(
    const std::shared_ptr<const Plan>& plan) {
  std::vector<Kernel> kernels;
  absl::flat_hash_map<const KernelRecipe*, Kernel> built;
  for (const Step& step : plan->steps) {
    Kernel& kernel = built[step.recipe.get()];
    if (!kernel) {
      const Node& node = plan->graph.nodes[step.nodes[0]];
      MEMFIT_ASSIGN_OR_RETURN(kernel, At(Build(step), Describe(plan->graph, node)));
    }
    kernels.push_back(kernel);
  }
  Uploader uploader(options_);
  MEMFIT_ASSIGN_OR_RETURN(Constants constants, weights_.Supply(*plan, target_, uploader, kernels));
  return Executor::Prepare(plan, std::move(kernels), std::move(constants), options_);
}

}  // namespace memfit
