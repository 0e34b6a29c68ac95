// SplitMix64 (Steele, Lea and Flood, 2014), used as a counter-based random number generator.
#ifndef MEMFIT_BASE_SPLIT_MIX_H_
#define MEMFIT_BASE_SPLIT_MIX_H_

#include <cstdint>

namespace memfit {

// Returns number `index` of the sequence that starts from `seed`. The result can seed another
// sequence, so this also serves as a hash that is the same in every process.
constexpr uint64_t SplitMix64(uint64_t seed, uint64_t index) {
  uint64_t z = seed + (index + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

}  // namespace memfit

#endif  // MEMFIT_BASE_SPLIT_MIX_H_
