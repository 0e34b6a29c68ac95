// The routines that work on boxes: RoiAlign's pooling, and SelectBoxes's test of overlap.
#include <algorithm>

#include "memfit/kernels/cpu/vision/routines.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vision/box_routines.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/vision/blend-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

using reference::Box;
using reference::RoiSampler;
using reference::RoiSettings;

template <bool kMax>
HWY_INLINE void PoolBin(const RoiSampler<float>& sampler, const PixelImage& image, int64_t row,
                        int64_t column, float* out) {
  Blend<kMax> blend(out, image.channels);
  const float share = kMax ? 1 : 1.0f / std::max<int64_t>(sampler.samples(), 1);
  const int64_t inside =
      sampler.ForEachTap(row, column, [&](int64_t y, int64_t x, float weight) HWY_ATTR {
        blend.Add(image.data + (y * image.width + x) * image.channels, weight * share);
      });
  blend.Flush();
  if (!kMax || (inside > 0 && inside == sampler.samples())) return;
  ForVectors(image.channels, [&](int64_t i, int64_t lanes) MEMFIT_LAMBDA {
    Store(ClampMin(Load(out + i, lanes), hn::Zero(d)), out + i, lanes);
  });
}

void PoolRow(const RoiSettings& settings, const RoiSampler<float>& sampler, const PixelImage& image,
             int64_t row, float* out) {
  for (int64_t column = 0; column < settings.columns; ++column, out += image.channels) {
    settings.takes_max ? PoolBin<true>(sampler, image, row, column, out)
                       : PoolBin<false>(sampler, image, row, column, out);
  }
}

// The length that a range shares with each of a vector of ranges. It is negative for a gap.
HWY_INLINE V SharedLength(float low, float high, const float* lows, const float* highs) {
  return hn::Sub(hn::Min(Splat(high), hn::LoadU(d, highs)),
                 hn::Max(Splat(low), hn::LoadU(d, lows)));
}

bool Overlaps(const Box& box, std::span<const BoxBlock> others, float threshold) {
  static_assert(kBoxBlock % kLanes == 0);
  for (const BoxBlock& block : others) {
    for (int64_t i = 0; i < kBoxBlock; i += kLanes) {
      const V height = SharedLength(box.top, box.bottom, block.top + i, block.bottom + i);
      const V width = SharedLength(box.left, box.right, block.left + i, block.right + i);
      V shared = hn::Mul(height, width);
      KeepInRegister(shared);  // A fused multiply-add would round the union differently.
      const V both = hn::Sub(hn::Add(hn::LoadU(d, block.area + i), Splat(box.area)), shared);
      const Mask meets = hn::And(hn::Gt(height, hn::Zero(d)), hn::Gt(width, hn::Zero(d)));
      if (!hn::AllFalse(d, hn::And(meets, hn::Gt(hn::Div(shared, both), Splat(threshold)))))
        return true;
    }
  }
  return false;
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(PoolRow);
HWY_EXPORT(Overlaps);

void PoolRowOfBins(const reference::RoiSettings& settings,
                   const reference::RoiSampler<float>& sampler, const PixelImage& image,
                   int64_t row, float* out) {
  HWY_DYNAMIC_DISPATCH(PoolRow)(settings, sampler, image, row, out);
}

bool IsSuppressed(const reference::Box& box, std::span<const BoxBlock> others, float threshold) {
  return HWY_DYNAMIC_DISPATCH(Overlaps)(box, others, threshold);
}

}  // namespace memfit::cpu
#endif
