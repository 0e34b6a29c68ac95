#include "memfit/api/internal/trial_plan.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace memfit {
namespace {

// Extents of 1 come late, because patterns may be recognised differently where an axis vanishes.
// The larger ones are for images that are halved several times or cut into patches.
constexpr int64_t kExtents[] = {4, 1, 32, 64, 96, 224, 256, 512};
constexpr int kMaxSymbolsVaried = 8;

// Binds each unbound symbol of the inputs to `extent`. The first axis of an input that has several
// is assumed to be the batch, and gets `batch`.
Bindings BindOpenSymbols(const Graph& source, Bindings bindings, int64_t batch, int64_t extent) {
  for (const ValueId input : source.inputs) {
    const std::vector<Dimension> shape =
        source.values[input].declared.value_or(DeclaredType()).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].extent)
        bindings.emplace(shape[axis].symbol, axis == 0 && shape.size() > 1 ? batch : extent);
    }
  }
  return bindings;
}

std::vector<Bindings> Candidates(const Graph& source, const Bindings& fixed, Bindings bounds) {
  std::vector<Bindings> candidates;
  const auto add = [&](Bindings bindings) {
    if (std::ranges::count(candidates, bindings) == 0) candidates.push_back(std::move(bindings));
  };
  for (const int64_t extent : kExtents) add(BindOpenSymbols(source, fixed, 1, extent));
  // One symbol may be the sum of two others, as the length of a decoder's mask is.
  const Bindings ones = BindOpenSymbols(source, fixed, 1, 1);
  int varied = 0;
  for (const auto& [symbol, extent] : ones) {
    if (fixed.contains(symbol) || ++varied > kMaxSymbolsVaried) continue;
    Bindings bindings = ones;
    bindings[symbol] = 2;
    add(std::move(bindings));
  }
  for (const int64_t extent : kExtents) add(BindOpenSymbols(source, fixed, extent, 32));
  bounds.insert(fixed.begin(), fixed.end());
  add(std::move(bounds));
  return candidates;
}

}  // namespace

PlanOptions WithoutSearch(PlanOptions options) {
  options.budget.reset();
  options.goal = Goal::kSpeed;
  options.without.insert({Pass::kOrdering, Pass::kTiling});
  return options;
}

std::optional<Plan> MakeTrialPlan(const GraphPtr& source, const Target& target, PlanOptions options,
                                  const Bindings& bounds) {
  options = WithoutSearch(std::move(options));
  for (Bindings& bindings : Candidates(*source, options.bindings, bounds)) {
    options.bindings = std::move(bindings);
    if (absl::StatusOr<Plan> plan = PlanValidGraph(source, target, options); plan.ok())
      return *std::move(plan);
  }
  return std::nullopt;
}

}  // namespace memfit
