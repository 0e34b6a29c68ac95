// The SIMD routines of GridSample, RoiAlign and SelectBoxes. Each runs on the calling thread.
#ifndef MEMFIT_KERNELS_CPU_VISION_ROUTINES_H_
#define MEMFIT_KERNELS_CPU_VISION_ROUTINES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/kernels/reference/boxes.h"
#include "memfit/kernels/reference/grid_axis.h"
#include "memfit/kernels/reference/roi_sampler.h"

namespace memfit::cpu {

// A GridSample of one image. The image and the result are dense, and both have their channels
// either first or last. The image has at most INT32_MAX pixels.
struct GridSampling {
  static constexpr int64_t kMaxTaps = 64;

  std::vector<reference::GridAxis> axes;
  int64_t taps = 1;  // The number of pixels that a sample reads.
  int64_t channels = 0, pixels = 0, points = 0;
  bool channels_last = false;
};

// Computes the result's points from `begin` up to `end`.
void SamplePoints(const GridSampling& sampling, const float* image, const float* grid,
                  int64_t begin, int64_t end, float* out);

// A dense, channels-last image.
struct PixelImage {
  const float* data;
  int64_t width, channels;
};

// Writes one row of a region's bins, with the channels last.
void PoolRowOfBins(const reference::RoiSettings& settings,
                   const reference::RoiSampler<float>& sampler, const PixelImage& image,
                   int64_t row, float* out);

// kBoxBlock boxes, stored so that vectors can load them.
inline constexpr int64_t kBoxBlock = 16;
struct BoxBlock {
  void Set(int64_t i, const reference::Box& box) {
    top[i] = box.top;
    left[i] = box.left;
    bottom[i] = box.bottom;
    right[i] = box.right;
    area[i] = box.area;
  }

  float top[kBoxBlock], left[kBoxBlock], bottom[kBoxBlock], right[kBoxBlock], area[kBoxBlock];
};

// Whether the intersection over union of `box` and any of `others` is above `threshold`. An entry
// that is all zeros overlaps nothing.
bool IsSuppressed(const reference::Box& box, std::span<const BoxBlock> others, float threshold);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_VISION_ROUTINES_H_
