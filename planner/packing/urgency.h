// Which items to place first. Every algorithm here takes the same kind of advice: an item is urgent
// when it is large and when it crosses much weight, and weight goes where the trouble is.
#ifndef MEMFIT_PLANNER_PACKING_URGENCY_H_
#define MEMFIT_PLANNER_PACKING_URGENCY_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/planner/packing/noise.h"
#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

// A positive number for each section.
using Weights = std::vector<int64_t>;

// A section's weight halves when its load is 2^-sharpness of the greatest load below that load, and
// falls on in inverse proportion. At a sharpness of 0 all weigh the same.
Weights TightnessWeights(const Problem& problem, int sharpness);

// Exponents and a deviation, in 64ths.
struct Taste {
  int64_t weight = 64;
  int64_t size = 64;
  int64_t alignment = 0;
  int64_t noise = 0;
};

// For each item, a positive logarithm: of (the weight that it crosses)^taste.weight times
// size^taste.size times alignment^taste.alignment, times log-normal noise.
std::vector<int64_t> Urgencies(const Problem& problem, std::span<const int64_t> weights,
                               const Taste& taste, Noise& noise);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_URGENCY_H_
