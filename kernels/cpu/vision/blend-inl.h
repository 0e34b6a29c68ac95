// Combines weighted pixels of a channels-last image into one pixel, a vector of channels at a time.
// Highway includes this file once for each instruction set.
#if defined(MEMFIT_KERNELS_CPU_VISION_BLEND_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_VISION_BLEND_INL_H_
#undef MEMFIT_KERNELS_CPU_VISION_BLEND_INL_H_
#else
#define MEMFIT_KERNELS_CPU_VISION_BLEND_INL_H_
#endif

#include <cmath>
#include <cstdint>

#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {

// Computes the sum of the weighted pixels or, if kMax, their maximum. It collects taps, so that the
// result stays in registers over many of them. The result is complete after a last Flush.
template <bool kMax>
class Blend {
 public:
  HWY_INLINE Blend(float* out, int64_t channels) : out_(out), channels_(channels) {}

  HWY_INLINE void Add(const float* pixel, float weight) {
    if (count_ == kCapacity) Flush();
    pixels_[count_] = pixel;
    weights_[count_++] = weight;
  }

  HWY_NOINLINE void Flush() {
    int64_t first = 0;
    for (; first + 4 * kLanes <= channels_; first += 4 * kLanes) Combine<4>(first, kLanes);
    for (; first + kLanes <= channels_; first += kLanes) Combine<1>(first, kLanes);
    if (first < channels_) Combine<1>(first, channels_ - first);
    count_ = 0;
    started_ = true;
  }

 private:
  static constexpr int kCapacity = 32;

  // Applies the collected taps to kVectors vectors of `lanes` channels each.
  template <int kVectors>
  HWY_INLINE void Combine(int64_t first, int64_t lanes) const {
    float* const out = out_ + first;
    V results[kVectors];
    MEMFIT_UNROLL
    for (int i = 0; i < kVectors; ++i)
      results[i] = started_ ? Load(out + i * kLanes, lanes) : Splat(kMax ? -INFINITY : 0);
    for (int tap = 0; tap < count_; ++tap) {
      const V weight = Splat(weights_[tap]);
      MEMFIT_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const V x = Load(pixels_[tap] + first + i * kLanes, lanes);
        results[i] =
            kMax ? MaxOrNan(results[i], hn::Mul(weight, x)) : hn::MulAdd(weight, x, results[i]);
      }
    }
    MEMFIT_UNROLL
    for (int i = 0; i < kVectors; ++i) Store(results[i], out + i * kLanes, lanes);
  }

  float* out_;
  int64_t channels_;
  int count_ = 0;
  bool started_ = false;
  const float* pixels_[kCapacity];
  float weights_[kCapacity];
};

}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MEMFIT_KERNELS_CPU_VISION_BLEND_INL_H_
