#include "memfit/planner/search/shape_bounds.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/planner/schedule/bind.h"
#include "memfit/planner/search/shape_samples.h"

namespace memfit {
namespace {

PlanOptions WithShape(PlanOptions options, const Bindings& shape) {
  options.bindings.insert(shape.begin(), shape.end());
  return options;
}

absl::StatusOr<ShapeSamples> SampleAcceptedShapes(const GraphPtr& source, const Target& target,
                                                  const PlanOptions& options,
                                                  const Bindings& bounds) {
  const Bindings given = WithShape(options, bounds).bindings;
  MEMFIT_RETURN_IF_ERROR(CheckBindings(*source, given));
  const ShapeRange range = {bounds, UnboundSymbols(*source, given), options.bindings};
  return SampleShapes(range, [&](const Bindings& shape) {
    Plan plan{options.settings()};
    plan.source = source;
    plan.bindings = WithShape(options, shape).bindings;
    return BindSource(target, options, plan).status();
  });
}

int64_t LargestWorkspace(const Plan& plan) {
  int64_t largest = 0;
  for (const Step& step : plan.steps) {
    int64_t bytes = 0;
    for (const StorageId workspace : step.workspaces) bytes += plan.storages[workspace].bytes;
    largest = std::max(largest, bytes);
  }
  return largest;
}

}  // namespace

absl::StatusOr<UpperBound> FindUpperBound(const GraphPtr& source, const Target& target,
                                          const PlanOptions& options, const Bindings& bounds) {
  for (const auto& [symbol, bound] : bounds) {
    if (options.bindings.contains(symbol))
      return Invalid("'", symbol, "' has both an extent and a bound");
    if (bound < 1) return Invalid("the bound of '", symbol, "' must be at least 1");
  }
  MEMFIT_ASSIGN_OR_RETURN(const ShapeSamples samples,
                          SampleAcceptedShapes(source, target, options, bounds));
  UpperBound bound;
  int64_t margin = 0, most = -1;
  for (const Bindings& shape : samples.all) {
    const bool maximal = samples.maximal.contains(shape);
    const absl::StatusOr<Plan> plan = PlanValidGraph(source, target, WithShape(options, shape));
    if (!plan.ok() && !maximal) continue;
    MEMFIT_RETURN_IF_ERROR(
        At(plan.status(), "at the bounds ", absl::StrJoin(shape, ", ", absl::PairFormatter("="))));
    if (!plan->unplanned.empty())
      return Invalid("bounds cannot give a figure: ", plan->unbounded_cause);
    const Figures figures = FiguresOf(*plan);
    bound.figures = Covering(bound.figures, figures);
    if (maximal && figures.working_bytes > most) {
      most = figures.working_bytes;
      bound.largest_shape = shape;
    }
    if (!samples.exhaustive)
      margin = std::max({margin, LargestWorkspace(*plan), figures.arena_bytes / 8});
  }
  if (options.memory != MemoryMode::kDynamic) bound.figures.arena_bytes += margin;
  bound.figures.working_bytes += margin;
  return bound;
}

absl::Status CheckWithinBounds(const Plan& plan, const Bindings& bounds,
                               const Figures& upper_bound) {
  for (const auto& [symbol, extent] : plan.bindings) {
    const auto bound = bounds.find(symbol);
    if (bound != bounds.end() && extent > bound->second) {
      return Invalid("'", symbol, "' is ", extent, ", above its bound of ", bound->second);
    }
  }
  const Figures figures = FiguresOf(plan);
  const int64_t needed =
      std::max(figures.arena_bytes, upper_bound.arena_bytes) + figures.beside_arena();
  if (needed <= upper_bound.working_bytes && figures.arena_bytes <= upper_bound.arena_bytes)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("these shapes need an arena of ", figures.arena_bytes, " bytes and ", needed,
                   " in all, but the bounds promised ", upper_bound.arena_bytes, " and ",
                   upper_bound.working_bytes));
}

}  // namespace memfit
