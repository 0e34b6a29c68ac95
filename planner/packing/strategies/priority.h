// The priorities that tell the skyline heuristic, first fit and the search which items to place
// first. An item has a high priority if it is large and the sections of its lifetime have a high
// total weight. Callers give more weight to the sections that are hard to pack.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_PRIORITY_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_PRIORITY_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/internal/rng.h"

namespace memfit::packing {

// A positive number for each section.
using Weights = std::vector<int64_t>;

// Weights that favour the sections whose live bytes are near the peak. A section whose live bytes
// are peak / 2^sharpness below the peak has half the greatest weight, and beyond that the weight
// falls in inverse proportion to the distance. At a sharpness of 0 all weigh the same.
Weights TightnessWeights(const Problem& problem, int sharpness);

// The exponent of each factor of a priority, and the standard deviation of the noise in its base-2
// logarithm. All are in 64ths.
struct PriorityFormula {
  int64_t weight = 64;
  int64_t size = 64;
  int64_t alignment = 0;
  int64_t noise = 0;
};

// Returns a priority for each item: the logarithm of (the total weight of its
// sections)^formula.weight * size^formula.size * alignment^formula.alignment * log-normal noise,
// plus a constant that makes it positive.
std::vector<int64_t> Priorities(const Problem& problem, std::span<const int64_t> weights,
                                const PriorityFormula& formula, Rng& rng);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_PRIORITY_H_
