#include "memfit/planner/packing/urgency.h"

#include <algorithm>
#include <numeric>

#include "absl/numeric/int128.h"

namespace memfit::packing {

Weights TightnessWeights(const Problem& problem, int sharpness) {
  constexpr int64_t kHeaviest = 1 << 20;
  Weights weights(problem.section_count(), kHeaviest);
  if (sharpness == 0) return weights;
  const int64_t peak = std::ranges::max(problem.loads());
  const absl::uint128 halving = (peak >> sharpness) + 1;
  std::ranges::transform(problem.loads(), weights.begin(), [&](int64_t load) {
    return 1 + static_cast<int64_t>(halving * kHeaviest / (halving + (peak - load)));
  });
  return weights;
}

std::vector<int64_t> Urgencies(const Problem& problem, std::span<const int64_t> weights,
                               const Taste& taste, Noise& noise) {
  constexpr int64_t kAboveAnyNoise = int64_t{1} << 40;
  std::vector<int64_t> before(weights.size() + 1);
  std::partial_sum(weights.begin(), weights.end(), before.begin() + 1);
  std::vector<int64_t> urgency;
  urgency.reserve(problem.item_count());
  for (const Item& item : problem.items()) {
    urgency.push_back(kAboveAnyNoise + taste.weight * Log(before[item.end] - before[item.begin]) +
                      taste.size * Log(item.size) +
                      taste.alignment * Log(std::max(item.alignment, problem.unit())) +
                      noise.Bell(taste.noise * kDoubling));
  }
  return urgency;
}

}  // namespace memfit::packing
