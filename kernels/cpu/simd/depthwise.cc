#include "memfit/kernels/cpu/simd/depthwise.h"

#include <algorithm>
#include <type_traits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/depthwise.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Computes one vector of channels of one strip. Each input pixel of a pass is loaded once, for all
// its taps.
template <typename T, WindowOp kOp, int kTaps, int kStride>
HWY_INLINE void ComputeStrip(const StripJob& job, const ByteLoader& load_bytes, int64_t first,
                             int64_t channel, int64_t count) {
  const auto load = [&](int64_t offset) MEMFIT_LAMBDA {
    const T* const from = reinterpret_cast<const T*>(job.x) + offset;
    if constexpr (std::is_same_v<T, float>) {
      return Load(from, count);
    } else {
      return load_bytes(from, count);
    }
  };
  V sums[kStripPixels];
  const V initial = kOp == WindowOp::kMax ? Splat(-INFINITY)
                    : job.bias != nullptr ? Load(job.bias + channel, count)
                                          : hn::Zero(d);
  MEMFIT_UNROLL for (V& sum : sums) sum = initial;
  for (const RowPass& pass : job.passes) {
    V weights[kTaps];
    MEMFIT_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
      weights[tap] = kOp == WindowOp::kWeightedSum
                         ? hn::LoadU(d, job.weights + (pass.tap + tap) * job.channels + channel)
                         : Splat(1);
    }
    const uint32_t inside = pass.inside;
    int64_t offset = pass.offset + first * kStride * job.x_stride + channel;
    MEMFIT_UNROLL for (int at = 0; at < (kStripPixels - 1) * kStride + kTaps; ++at) {
      if (HWY_LIKELY(inside >> at & 1)) {
        V x = load(offset);
        KeepInRegister(x);
        MEMFIT_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
          const int pixel = (at - tap) / kStride;
          if (at < tap || (at - tap) % kStride != 0 || pixel >= kStripPixels) continue;
          V& sum = sums[pixel];
          sum = kOp != WindowOp::kMax      ? hn::MulAdd(x, weights[tap], sum)
                : std::is_same_v<T, float> ? MaxOrNan(sum, x)
                                           : hn::Max(sum, x);
        }
      }
      offset += job.x_stride;
    }
  }
  const V low = Splat(job.sink.low), high = Splat(job.sink.high);
  int64_t row = first, left = job.pixels - first;
  MEMFIT_UNROLL for (int pixel = 0; pixel < kStripPixels; ++pixel, ++row) {
    // Stops the compiler from computing every address before the loops, and keeping them all.
    asm("" : "+r"(row), "+r"(left) : "r"(channel));
    if (pixel >= left) break;
    const V sum =
        kOp == WindowOp::kMean ? hn::Div(sums[pixel], Splat(job.divisors[pixel])) : sums[pixel];
    StoreToSink(sum, job.sink, low, high, row, channel, count);
  }
}

template <typename T, WindowOp kOp, int kTaps, int kStride>
void ComputeStrips(const StripJob& given) {
  const StripJob job = given;  // A copy, which stores cannot change.
  const ByteLoader load_bytes(job.is_signed, job.zero_point);
  for (int64_t first = 0; first < job.pixels; first += kStripPixels) {
    ForVectors(job.channels, [&](int64_t channel, int64_t count) MEMFIT_LAMBDA {
      ComputeStrip<T, kOp, kTaps, kStride>(job, load_bytes, first, channel, count);
    });
  }
}

template <WindowOp kOp, int kTaps, int kStride>
constexpr StripRoutine ForBytes() {
  if constexpr (kOp != WindowOp::kMean) return ComputeStrips<uint8_t, kOp, kTaps, kStride>;
  return nullptr;
}

StripRoutine Find(WindowOp op, int64_t taps, int64_t stride, bool bytes) {
  struct Entry {
    WindowOp op;
    int taps, stride;
    StripRoutine for_floats, for_bytes;
  };
  static constexpr Entry kEntries[] = {
#define MEMFIT_STRIPS(op, taps, stride)                                          \
  {WindowOp::op, taps, stride, ComputeStrips<float, WindowOp::op, taps, stride>, \
   ForBytes<WindowOp::op, taps, stride>()}
      MEMFIT_STRIPS(kWeightedSum, 1, 1), MEMFIT_STRIPS(kWeightedSum, 3, 1),
      MEMFIT_STRIPS(kWeightedSum, 3, 2), MEMFIT_STRIPS(kWeightedSum, 5, 1),
      MEMFIT_STRIPS(kWeightedSum, 5, 2), MEMFIT_STRIPS(kWeightedSum, 7, 1),
      MEMFIT_STRIPS(kMean, 1, 1),        MEMFIT_STRIPS(kMean, 3, 1),
      MEMFIT_STRIPS(kMax, 1, 1),
#undef MEMFIT_STRIPS
  };
  for (const Entry& entry : kEntries) {
    if (entry.op == op && entry.taps == taps && entry.stride == stride)
      return bytes ? entry.for_bytes : entry.for_floats;
  }
  return nullptr;
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

StripRoutine FindStripRoutine(WindowOp op, int64_t taps, int64_t stride, bool bytes) {
  return HWY_DYNAMIC_DISPATCH(Find)(op, taps, stride, bytes);
}

}  // namespace memfit::cpu
#endif
