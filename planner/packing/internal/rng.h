// Random numbers and fixed-point logarithms for the packer's heuristics. Both use only integers, so
// they are the same with every compiler and on every machine.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_RNG_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_RNG_H_

#include <bit>
#include <cstdint>

namespace memfit::packing {

// The fixed-point representation of 1 in a base-2 logarithm. Priorities are such logarithms, so
// that multiplying factors, random ones included, is adding integers.
inline constexpr int64_t kLog2Scale = 1 << 16;

// Approximates log2(value) * kLog2Scale, monotonically. `value` must not be negative.
constexpr int64_t FixedLog2(int64_t value) {
  const uint64_t bits = value | (value == 0 ? 1 : 0);
  const int zeros = std::countl_zero(bits);
  return (62 - zeros) * kLog2Scale + static_cast<int64_t>(bits << zeros >> 47);
}

// The SplitMix64 generator.
class Rng {
 public:
  explicit Rng(uint64_t seed) : state_(seed) { state_ = Next(); }

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // A number in [0, limit).
  int64_t Below(int64_t limit) { return Next() % limit; }

  // An approximately normal number, with a mean of 0 and about this standard deviation.
  int64_t Normal(int64_t deviation) {
    const uint64_t bits = Next();
    const int64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff);
    return (sum - 0x18000) * deviation / 0x8000;
  }

 private:
  uint64_t state_;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_RNG_H_
