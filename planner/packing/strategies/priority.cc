#include "memfit/planner/packing/strategies/priority.h"

#include <algorithm>
#include <numeric>

#include "absl/numeric/int128.h"

namespace memfit::packing {

Weights TightnessWeights(const Problem& problem, int sharpness) {
  constexpr int64_t kHeaviest = 1 << 20;
  Weights weights(problem.section_count(), kHeaviest);
  if (sharpness == 0) return weights;
  const int64_t peak = std::ranges::max(problem.live_bytes());
  const absl::uint128 halving = (peak >> sharpness) + 1;
  std::ranges::transform(problem.live_bytes(), weights.begin(), [&](int64_t live) {
    return 1 + static_cast<int64_t>(halving * kHeaviest / (halving + (peak - live)));
  });
  return weights;
}

std::vector<int64_t> Priorities(const Problem& problem, std::span<const int64_t> weights,
                                const PriorityFormula& formula, Rng& rng) {
  constexpr int64_t kAboveAnyNoise = int64_t{1} << 40;
  std::vector<int64_t> before(weights.size() + 1);
  std::partial_sum(weights.begin(), weights.end(), before.begin() + 1);
  std::vector<int64_t> priority;
  priority.reserve(problem.item_count());
  for (const Item& item : problem.items()) {
    priority.push_back(kAboveAnyNoise +
                       formula.weight * FixedLog2(before[item.end] - before[item.begin]) +
                       formula.size * FixedLog2(item.size) +
                       formula.alignment * FixedLog2(std::max(item.alignment, problem.unit())) +
                       rng.Normal(formula.noise * kLog2Scale));
  }
  return priority;
}

}  // namespace memfit::packing
