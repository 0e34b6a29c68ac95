#include "memfit/report/internal/remedies.h"

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

absl::StatusOr<std::shared_ptr<const Plan>> PlanWith(const GraphPtr& source,
                                                     const ModelOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model,
                          Model::CreateFromValid({source}, options));
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<TensorType> inputs, model->InputTypes());
  return model->PlanFor(inputs);
}

absl::StatusOr<int64_t> LeastBudgetWith(const GraphPtr& source, const ModelOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model,
                          Model::CreateFromValid({source}, options));
  return model->LeastBudget();
}

}  // namespace

std::vector<Report::Figure> RemediesFor(const Plan& plan, ModelOptions options) {
  options.SetFrom(plan);
  options.bounds.clear();
  options.prepare = false;
  std::vector<Report::Figure> remedies;
  const auto add = [&](std::string label, std::string_view meaning,
                       absl::FunctionRef<void(ModelOptions&)> change) {
    ModelOptions changed = options;
    change(changed);
    if (const auto other = PlanWith(plan.source, changed); other.ok()) {
      remedies.push_back({std::move(label), FiguresOf(**other).working_bytes,
                          absl::StrCat(meaning, ". Steps: ", (*other)->steps.size())});
    }
  };
  if (plan.memory == MemoryMode::kNoReuse)
    add("--memory auto", "Lets values share bytes", [](auto& o) { o.memory = MemoryMode::kAuto; });
  if (!options.without.empty())
    add("With every pass", "Drop --without", [](auto& o) { o.without.clear(); });
  if (plan.goal == Goal::kSpeed)
    add("--goal memory", "Up to about 1.3 times as slow", [](auto& o) { o.goal = Goal::kMemory; });
  if (const absl::StatusOr<int64_t> least = LeastBudgetWith(plan.source, options); least.ok()) {
    add(absl::StrCat("--budget ", *least), "The least budget, at any cost in time",
        [&](auto& o) { o.budget = *least; });
  }
  if (plan.threads > 1) add("--threads 1", "Fewer workspaces", [](auto& o) { o.threads = 1; });
  for (const auto& [symbol, extent] : plan.bindings) {
    if (extent < 2) continue;
    add(absl::StrCat("--dim ", symbol, "=", extent / 2), "Half the extent",
        [&](auto& o) { o.bindings[symbol] = extent / 2; });
  }
  return remedies;
}

}  // namespace memfit
