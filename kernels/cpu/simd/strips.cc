#include "memfit/kernels/cpu/simd/strips.h"

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/strips.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// One vector of channels of one strip. Each pixel of a sweep is loaded once, for all its taps.
template <Blend kBlend, int kTaps, int kStride>
HWY_INLINE void BlendStrip(const StripJob& job, int64_t first, int64_t channel, int64_t count) {
  V sums[kStripPixels];
  const V initial = kBlend == Blend::kMax ? All(-INFINITY)
                    : job.bias != nullptr ? Load(job.bias + channel, count)
                                          : hn::Zero(d);
  MEMFIT_UNROLL for (V& sum : sums) sum = initial;
  for (const Sweep& sweep : job.sweeps) {
    V weights[kTaps];
    MEMFIT_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
      weights[tap] = kBlend == Blend::kWeighted
                         ? hn::LoadU(d, job.weights + (sweep.tap + tap) * job.channels + channel)
                         : All(1);
    }
    const uint32_t inside = sweep.inside;
    int64_t offset = sweep.offset + first * kStride * job.x_stride + channel;
    MEMFIT_UNROLL for (int at = 0; at < (kStripPixels - 1) * kStride + kTaps; ++at) {
      if (HWY_LIKELY(inside >> at & 1)) {
        V x = Load(job.x + offset, count);
        KeepInRegister(x);
        MEMFIT_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
          const int pixel = (at - tap) / kStride;
          if (at < tap || (at - tap) % kStride != 0 || pixel >= kStripPixels) continue;
          V& sum = sums[pixel];
          sum = kBlend == Blend::kMax ? Larger(sum, x) : hn::MulAdd(x, weights[tap], sum);
        }
      }
      offset += job.x_stride;
    }
  }
  const V low = All(job.sink.low), high = All(job.sink.high);
  int64_t row = first, left = job.pixels - first;
  MEMFIT_UNROLL for (int pixel = 0; pixel < kStripPixels; ++pixel, ++row) {
    // Else the compiler would work out every address ahead of the loops, and keep them all.
    asm("" : "+r"(row), "+r"(left) : "r"(channel));
    if (pixel >= left) break;
    const V sum =
        kBlend == Blend::kMean ? hn::Div(sums[pixel], All(job.divisors[pixel])) : sums[pixel];
    Pour(sum, job.sink, low, high, row, channel, count);
  }
}

template <Blend kBlend, int kTaps, int kStride>
void BlendStrips(const StripJob& given) {
  const StripJob job = given;  // A copy, which stores cannot change.
  for (int64_t first = 0; first < job.pixels; first += kStripPixels) {
    ForVectors(job.channels, [&](int64_t channel, int64_t count) MEMFIT_LAMBDA {
      BlendStrip<kBlend, kTaps, kStride>(job, first, channel, count);
    });
  }
}

StripRoutine Find(Blend blend, int64_t taps, int64_t stride) {
  struct Entry {
    Blend blend;
    int taps, stride;
    StripRoutine routine;
  };
  static constexpr Entry kEntries[] = {
#define MEMFIT_STRIPS(blend, taps, stride) \
  {Blend::blend, taps, stride, BlendStrips<Blend::blend, taps, stride>}
      MEMFIT_STRIPS(kWeighted, 1, 1), MEMFIT_STRIPS(kWeighted, 3, 1),
      MEMFIT_STRIPS(kWeighted, 3, 2), MEMFIT_STRIPS(kWeighted, 5, 1),
      MEMFIT_STRIPS(kWeighted, 5, 2), MEMFIT_STRIPS(kWeighted, 7, 1),
      MEMFIT_STRIPS(kMean, 1, 1),     MEMFIT_STRIPS(kMean, 3, 1),
      MEMFIT_STRIPS(kMax, 1, 1),
#undef MEMFIT_STRIPS
  };
  for (const Entry& entry : kEntries) {
    if (entry.blend == blend && entry.taps == taps && entry.stride == stride) return entry.routine;
  }
  return nullptr;
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

StripRoutine FindStripRoutine(Blend blend, int64_t taps, int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(Find)(blend, taps, stride);
}

}  // namespace memfit::cpu
#endif
