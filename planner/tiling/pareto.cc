#include "memfit/planner/tiling/pareto.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace memfit {
namespace {

// Each tiling's peak is lower than the one before by more than 1 / kPeakDivisor.
constexpr int64_t kPeakDivisor = 32;

constexpr int64_t kMostAddedGroups = 30'000;

std::optional<TilingChoice> Fastest(std::span<const RegionOption* const> options, int groups) {
  // For each prefix of the groups: the least time to run it, and the last option on that path.
  std::vector<std::pair<double, const RegionOption*>> best(groups + 1, {INFINITY, nullptr});
  best[0].first = 0;
  for (const RegionOption* option : options) {
    const double time = best[option->region.first].first + option->nanoseconds;
    if (time < best[option->region.last + 1].first) best[option->region.last + 1] = {time, option};
  }
  if (best[groups].second == nullptr) return std::nullopt;
  TilingChoice tiling{.nanoseconds = best[groups].first};
  for (const RegionOption* option = best[groups].second; option != nullptr;
       option = best[option->region.first].second) {
    tiling.peak = std::max(tiling.peak, option->peak);
    tiling.groups += option->groups;
    tiling.can_nest |= option->can_nest;
    if (option->region.tile_rows > 0) tiling.regions.push_back(option->region);
  }
  std::ranges::reverse(tiling.regions);
  return tiling;
}

}  // namespace

std::vector<TilingChoice> ParetoFrontier(std::span<const RegionOption> options) {
  std::vector<const RegionOption*> allowed;
  for (const RegionOption& option : options) allowed.push_back(&option);
  const int groups = options.empty() ? 0 : options.back().region.last + 1;
  std::vector<TilingChoice> frontier;
  while (std::optional<TilingChoice> tiling = Fastest(allowed, groups)) {
    if (tiling->groups > groups + kMostAddedGroups) break;
    const int64_t limit = tiling->peak - tiling->peak / kPeakDivisor;
    std::erase_if(allowed, [&](const RegionOption* option) { return option->peak >= limit; });
    frontier.push_back(*std::move(tiling));
  }
  return frontier;
}

}  // namespace memfit
