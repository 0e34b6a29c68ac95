// The random numbers of the random ops, which all their kernels share. The generator is
// counter-based: each number is a function of its index, so any thread can compute any of them.
#ifndef MEMFIT_KERNELS_GENERATOR_H_
#define MEMFIT_KERNELS_GENERATOR_H_

#include <array>
#include <cstdint>
#include <span>

#include "memfit/graph/attributes.h"
#include "memfit/runtime/run_options.h"

namespace memfit {

// The numbers of one node in one run. They are computed with correctly rounded operations alone,
// and so are the same on every instruction set.
class Generator {
 public:
  // `attributes` are those of a bound random node.
  Generator(const Attributes& attributes, const RandomState& state);

  // Returns a number in [0, 1).
  double Uniform(uint64_t index) const;

  // Returns the standard normal numbers 2 * `pair` and 2 * `pair` + 1.
  std::array<double, 2> Normals(uint64_t pair) const;

  // Returns a class, given their weights from AccumulateWeights.
  int64_t Class(uint64_t index, std::span<const double> cumulative) const;

 private:
  uint64_t key_;
};

// Replaces the unnormalised log-probabilities of one or more classes by the cumulative sums of
// their weights. NaN counts as -infinity, and equal infinities are equally likely.
void AccumulateWeights(std::span<double> logits);

// Maps `unit` from [0, 1) to [low, high). A number that rounds up to `high` wraps around to `low`.
template <typename T>
T ScaleUniform(double unit, double low, double high) {
  const T rounded = static_cast<T>(low + (high - low) * unit);
  return low < high && static_cast<double>(rounded) >= high ? static_cast<T>(low) : rounded;
}

}  // namespace memfit

#endif  // MEMFIT_KERNELS_GENERATOR_H_
