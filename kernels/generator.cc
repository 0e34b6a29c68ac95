#include "memfit/kernels/generator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "memfit/base/split_mix.h"

namespace memfit {
namespace {

// The C library picks its logarithm and sine by the processor, so they are summed here as power
// series. This many terms reach double precision over the ranges that are used.
constexpr int kTerms = 11;
using Series = std::array<double, kTerms>;

// The coefficients of cos(x) if `power` is 0, or of sin(x) / x if it is 1, as a series in x * x.
constexpr Series TrigonometricSeries(int power) {
  Series series = {1};
  for (int i = 1; i < kTerms; ++i)
    series[i] = -series[i - 1] / (2 * i + power - 1) / (2 * i + power);
  return series;
}

constexpr Series kCosine = TrigonometricSeries(0), kSine = TrigonometricSeries(1);

// The coefficients of atanh(x) / x, as a series in x * x.
constexpr Series kAtanh = [] {
  Series series = {};
  for (int i = 0; i < kTerms; ++i) series[i] = 1.0 / (2 * i + 1);
  return series;
}();

double SumEvenPowers(const Series& series, double x) {
  double sum = series.back();
#pragma GCC unroll 16
  for (int i = kTerms - 2; i >= 0; --i) sum = sum * (x * x) + series[i];
  return sum;
}

// The logarithm of a positive normal number, which is split into a power of two and a factor from
// sqrt(1/2) to sqrt(2).
double Log(double x) {
  constexpr int64_t kOne = int64_t{1} << 52;  // In the exponent's bits.
  const auto bits = std::bit_cast<int64_t>(x);
  const int64_t exponent = (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const auto factor = std::bit_cast<double>(bits - exponent * kOne);
  const double ratio = (factor - 1) / (factor + 1);
  return exponent * std::numbers::ln2 + 2 * ratio * SumEvenPowers(kAtanh, ratio);
}

// Maps the highest 53 bits to [0, 1).
double UnitOf(uint64_t bits) { return static_cast<int64_t>(bits >> 11) * 0x1p-53; }

uint64_t KeyOf(const Attributes& attributes, const RandomState& state) {
  const uint64_t seed =
      attributes.Has("seed") ? std::bit_cast<uint32_t>(attributes.Float("seed")) : state.seed;
  // Only a plan that was not made by binding can lack a subsequence.
  const uint64_t subsequence = attributes.Has("subsequence") ? attributes.Int("subsequence") : 0;
  return SplitMix64(SplitMix64(seed, subsequence), state.run);
}

}  // namespace

Generator::Generator(const Attributes& attributes, const RandomState& state)
    : key_(KeyOf(attributes, state)) {}

double Generator::Uniform(uint64_t index) const { return UnitOf(SplitMix64(key_, index)); }

// The Box-Muller transform. The angle covers half of the circle, and a spare bit picks the half.
std::array<double, 2> Generator::Normals(uint64_t pair) const {
  const double radius = std::sqrt(-2 * Log(1 - Uniform(2 * pair)));
  const uint64_t bits = SplitMix64(key_, 2 * pair + 1);
  const double angle = std::numbers::pi * (UnitOf(bits) - 0.5);
  const int side = 1 - 2 * static_cast<int>(bits & 1);
  return {side * radius * SumEvenPowers(kCosine, angle),
          radius * angle * SumEvenPowers(kSine, angle)};
}

// The point is below the total even after rounding, so some class ends above it.
int64_t Generator::Class(uint64_t index, std::span<const double> cumulative) const {
  const double point = Uniform(index) * cumulative.back();
  return std::ranges::upper_bound(cumulative, point) - cumulative.begin();
}

void AccumulateWeights(std::span<double> logits) {
  std::ranges::replace_if(logits, [](double logit) { return std::isnan(logit); }, -INFINITY);
  const double top = std::ranges::max(logits);
  double sum = 0;
  for (double& logit : logits) {
    sum += logit == top ? 1 : std::exp(logit - top);
    logit = sum;
  }
}

}  // namespace memfit
