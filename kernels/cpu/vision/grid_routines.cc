// GridSample's routine. For a block of points it first lists the pixels that each reads, with their
// weights, and then applies that table to every channel.
#include <algorithm>

#include "memfit/kernels/cpu/vision/routines.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vision/grid_routines.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
#include "memfit/kernels/cpu/vision/blend-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

using reference::GridAxis;
using reference::kCubicSlope;

// The taps of one vector of points. An offset counts pixels, and is negative for a padding zero.
struct Tap {
  alignas(64) int32_t offsets[kLanes];
  float weights[kLanes];
};

// The table of a block has this many entries, so that it takes a part of the first-level cache.
constexpr int64_t kTableTaps = 2048 / kLanes;
static_assert(kTableTaps >= GridSampling::kMaxTaps);

HWY_INLINE V PixelCoordinate(const GridAxis& axis, V given) {
  V scaled = hn::Mul(hn::Add(given, Splat(axis.shift)), Splat(axis.scale));
  KeepInRegister(scaled);  // A fused multiply-add would break ties between pixels differently.
  return Saturate(hn::Mul(hn::Sub(scaled, Splat(axis.bias)), Splat(0.5f)),
                  Splat(-reference::kFarthestPixel), Splat(reference::kFarthestPixel));
}

// Returns the pixel that the padded image has at the whole number `at`, or -1 where it has a zero.
HWY_INLINE VI PaddedPixel(const GridAxis& axis, V at) {
  if (axis.padding == GridAxis::Padding::kReflection) {
    const V period = Splat(axis.period);
    const V within = hn::NegMulAdd(hn::Floor(hn::Div(at, period)), period, at);
    at = hn::Min(within, hn::Sub(Splat(axis.mirror), within));
  }
  V pixel = Clip(at, hn::Zero(d), Splat(axis.extent - 1));
  if (axis.padding == GridAxis::Padding::kZeros)
    pixel = hn::IfThenElse(hn::Eq(pixel, at), pixel, Splat(-1));
  return hn::ConvertInRangeTo(di, pixel);
}

// The weight of tap number `tap` of kTaps, for a point that is `fraction` beyond a pixel.
template <int kTaps>
HWY_INLINE V TapWeight(int tap, V fraction) {
  if (kTaps == 1) return Splat(1);
  const V near = tap < kTaps / 2 ? fraction : hn::Sub(Splat(1), fraction);
  const V far = tap < kTaps / 2 ? hn::Sub(Splat(1), fraction) : fraction;
  if (kTaps == 2) return far;
  if (tap == 0 || tap == 3) return hn::Mul(hn::Mul(Splat(kCubicSlope), near), hn::Mul(far, far));
  return hn::MulAdd(hn::Mul(near, near), Polynomial(near, -kCubicSlope - 3, kCubicSlope + 2),
                    Splat(1));
}

// Extends `count` taps, which cover the axes inside `axis`, to kTaps times as many that also cover
// it. Its pixels are `stride` apart.
template <int kTaps>
HWY_INLINE void AddAxis(const GridAxis& axis, V given, int32_t stride, int64_t count, Tap* taps) {
  constexpr int kBefore = (kTaps - 1) / 2;
  const V at = PixelCoordinate(axis, given);
  const V whole = kTaps == 1 ? hn::Round(at) : hn::Floor(at);
  MEMFIT_UNROLL
  for (int tap = kTaps - 1; tap >= 0; --tap) {
    const VI step =
        hn::Mul(PaddedPixel(axis, hn::Add(whole, Splat(tap - kBefore))), Integers(stride));
    const V weight = TapWeight<kTaps>(tap, hn::Sub(at, whole));
    for (int64_t i = 0; i < count; ++i) {
      const VI inner = hn::LoadU(di, taps[i].offsets);
      Tap& both = taps[tap * count + i];
      hn::StoreU(hn::Or(hn::Add(inner, step), hn::BroadcastSignBit(hn::Or(inner, step))), di,
                 both.offsets);
      hn::StoreU(hn::Mul(hn::LoadU(d, taps[i].weights), weight), d, both.weights);
    }
  }
}

// Lists the taps of `lanes` points, whose coordinates start with the last axis.
template <int kTaps>
HWY_INLINE void ListTaps(std::span<const GridAxis> axes, const float* points, int64_t lanes,
                         Tap* taps) {
  const int rank = axes.size();
  const VI starts = hn::Mul(hn::Iota(di, 0), Integers(rank));
  hn::StoreU(hn::Zero(di), di, taps[0].offsets);
  hn::StoreU(Splat(1), d, taps[0].weights);
  int64_t count = 1, stride = 1;
  for (int i = 0; i < rank; ++i) {
    const GridAxis& axis = axes[rank - 1 - i];
    const V given = hn::MaskedGatherIndex(hn::FirstN(d, lanes), d, points + i, starts);
    AddAxis<kTaps>(axis, given, stride, count, taps);
    count *= kTaps;
    stride *= axis.extent;
  }
}

// Samples one channel at `points` points, a vector of them at a time.
HWY_INLINE void SamplePlane(const float* plane, const Tap* table, int64_t taps, int64_t points,
                            float* out) {
  ForVectors(points, [&](int64_t first, int64_t lanes) MEMFIT_LAMBDA {
    V sum = hn::Zero(d);
    for (const Tap& tap : std::span(table + first / kLanes * taps, taps)) {
      const VI offsets = hn::LoadU(di, tap.offsets);
      const Mask inside = hn::RebindMask(d, hn::Gt(offsets, Integers(-1)));
      // An instruction set without masked gathers reads every lane.
      const V x = hn::MaskedGatherIndex(inside, d, plane, hn::Max(offsets, hn::Zero(di)));
      sum = hn::MulAdd(hn::LoadU(d, tap.weights), x, sum);
    }
    Store(sum, out + first, lanes);
  });
}

// Samples all channels of a channels-last image at `points` points, one point at a time.
HWY_INLINE void SamplePixels(const GridSampling& sampling, const float* image, const Tap* table,
                             int64_t points, float* out) {
  const int64_t channels = sampling.channels, taps = sampling.taps;
  for (int64_t point = 0; point < points; ++point) {
    Blend</*kMax=*/false> blend(out + point * channels, channels);
    for (const Tap& tap : std::span(table + point / kLanes * taps, taps)) {
      const int64_t offset = tap.offsets[point % kLanes];
      if (offset >= 0) blend.Add(image + offset * channels, tap.weights[point % kLanes]);
    }
    blend.Flush();
  }
}

void ListBlock(const GridSampling& sampling, const float* grid, int64_t points, Tap* table) {
  const std::span axes(sampling.axes);
  for (int64_t first = 0; first < points; first += kLanes, table += sampling.taps) {
    const float* const from = grid + first * axes.size();
    const int64_t lanes = std::min(kLanes, points - first);
    if (axes[0].taps == 1) ListTaps<1>(axes, from, lanes, table);
    if (axes[0].taps == 2) ListTaps<2>(axes, from, lanes, table);
    if (axes[0].taps == 4) ListTaps<4>(axes, from, lanes, table);
  }
}

void Sample(const GridSampling& sampling, const float* image, const float* grid, int64_t begin,
            int64_t end, float* out) {
  Tap table[kTableTaps];
  const int64_t block = kTableTaps / sampling.taps * kLanes;
  for (int64_t first = begin; first < end; first += block) {
    const int64_t points = std::min(block, end - first);
    ListBlock(sampling, grid + first * sampling.axes.size(), points, table);
    if (sampling.channels_last) {
      SamplePixels(sampling, image, table, points, out + first * sampling.channels);
      continue;
    }
    for (int64_t channel = 0; channel < sampling.channels; ++channel) {
      SamplePlane(image + channel * sampling.pixels, table, sampling.taps, points,
                  out + channel * sampling.points + first);
    }
  }
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Sample);

void SamplePoints(const GridSampling& sampling, const float* image, const float* grid,
                  int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(Sample)(sampling, image, grid, begin, end, out);
}

}  // namespace memfit::cpu
#endif
