#include "memfit/planner/search/shape_bounds.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr int64_t kMaxExactShapes = 64;

bool AreFew(const Bindings& bounds) {
  int64_t shapes = 1;
  for (const auto& [symbol, bound] : bounds)
    shapes = std::min(shapes * std::min(bound, kMaxExactShapes + 1), kMaxExactShapes + 1);
  return shapes <= kMaxExactShapes;
}

std::set<Bindings> AllShapes(const Bindings& bounds) {
  std::set<Bindings> shapes = {bounds};
  for (const auto& [symbol, bound] : bounds) {
    for (Bindings shape : std::set(shapes)) {
      for (shape[symbol] = 1; shape[symbol] < bound; ++shape[symbol]) shapes.insert(shape);
    }
  }
  return shapes;
}

// Varies one symbol at a time over 1, half its bound, its bound less one and its bound, while the
// others are all 1 or all at their bounds.
std::set<Bindings> SampledShapes(const Bindings& bounds) {
  Bindings ones = bounds;
  for (auto& [symbol, extent] : ones) extent = 1;
  std::set<Bindings> shapes = {bounds, ones};
  for (const auto& [symbol, bound] : bounds) {
    for (Bindings shape : {bounds, ones}) {
      for (const int64_t extent : {int64_t{1}, CeilDiv(bound, 2), bound - 1, bound}) {
        shape[symbol] = std::max<int64_t>(extent, 1);
        shapes.insert(shape);
      }
    }
    // A small shape may need more memory than a large one, by being too small to tile.
    Bindings shape = bounds;
    for (int64_t& extent = shape[symbol] = 2; extent < bound;
         extent += std::max<int64_t>(extent / 2, 1))
      shapes.insert(shape);
  }
  return shapes;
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

absl::StatusOr<Figures> UpperBoundFigures(const GraphPtr& source, const Target& target,
                                          const PlanOptions& options, const Bindings& bounds) {
  for (const auto& [symbol, bound] : bounds) {
    if (options.bindings.contains(symbol))
      return Invalid("'", symbol, "' has both an extent and a bound");
    if (bound < 1) return Invalid("the bound of '", symbol, "' must be at least 1");
  }
  const bool exact = AreFew(bounds);
  Figures upper_bound;
  int64_t margin = 0;
  for (const Bindings& shape : exact ? AllShapes(bounds) : SampledShapes(bounds)) {
    PlanOptions probe = options;
    probe.bindings.insert(shape.begin(), shape.end());
    const absl::StatusOr<Plan> plan = PlanValidGraph(source, target, probe);
    if (!plan.ok() && shape == bounds)
      return At(plan.status(), "at the bounds ",
                absl::StrJoin(bounds, ", ", absl::PairFormatter("=")));
    if (!plan.ok()) continue;  // Not every graph takes every smaller shape.
    if (!plan->unplanned.empty())
      return Invalid("bounds cannot give a figure: ", plan->unbounded_cause);
    const Figures figures = FiguresOf(*plan);
    upper_bound = Covering(upper_bound, figures);
    if (!exact) margin = std::max({margin, LargestWorkspace(*plan), figures.arena_bytes / 8});
  }
  if (options.memory != MemoryMode::kDynamic) upper_bound.arena_bytes += margin;
  upper_bound.working_bytes += margin;
  return upper_bound;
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
