// Random numbers that are the same with every compiler and on every machine.
#ifndef MEMFIT_PLANNER_PACKING_NOISE_H_
#define MEMFIT_PLANNER_PACKING_NOISE_H_

#include <bit>
#include <cstdint>

namespace memfit::packing {

// Priorities are logarithms in fixed point, so that products and noise are sums of integers.
inline constexpr int64_t kDoubling = 1 << 16;

// About log2(value) * kDoubling, and never falling as `value` grows. For value >= 0.
constexpr int64_t Log(int64_t value) {
  const uint64_t bits = value | (value == 0 ? 1 : 0);
  const int zeros = std::countl_zero(bits);
  return (62 - zeros) * kDoubling + static_cast<int64_t>(bits << zeros >> 47);
}

// The SplitMix64 generator.
class Noise {
 public:
  explicit Noise(uint64_t seed) : state_(seed) { state_ = Next(); }

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // From 0 to below `limit`.
  int64_t Below(int64_t limit) { return Next() % limit; }

  // Bell-shaped around 0, with about this standard deviation.
  int64_t Bell(int64_t deviation) {
    const uint64_t bits = Next();
    const int64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff);
    return (sum - 0x18000) * deviation / 0x8000;
  }

 private:
  uint64_t state_;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_NOISE_H_
