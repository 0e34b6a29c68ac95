// How GridSample reads a grid's coordinates, which its reference and tuned kernels share.
#ifndef MEMFIT_KERNELS_REFERENCE_GRID_AXIS_H_
#define MEMFIT_KERNELS_REFERENCE_GRID_AXIS_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "memfit/graph/attributes.h"

namespace memfit::reference {

// The parameter of Keys's cubic convolution.
inline constexpr float kCubicSlope = -0.75f;

// Coordinates are clamped to this many pixels either way, or to twice the extent if that is more.
inline constexpr int64_t kFarthestPixel = 1 << 23;

// One spatial axis of the image. The coordinate g is at the pixel ((g + shift) * scale - bias) / 2.
struct GridAxis {
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  GridAxis(const Attributes& attributes, int64_t pixels) : extent(pixels) {
    const std::string &mode = attributes.String("mode"), &pad = attributes.String("padding_mode");
    if (mode != "linear") taps = mode == "cubic" ? 4 : 1;
    if (pad != "zeros") padding = pad == "border" ? Padding::kBorder : Padding::kReflection;
    const int aligned = attributes.Int("align_corners") != 0 ? 1 : 0;
    period = std::max<int64_t>(2 * (extent - aligned), 1);
    mirror = period - 1 + aligned;
    if (attributes.Int("in_pixels") != 0) return;
    shift = 1;
    scale = extent - aligned;
    bias = 1 - aligned;
  }

  int64_t extent;
  int taps = 2;  // The number of adjacent pixels that a sample reads.
  Padding padding = Padding::kZeros;
  int64_t shift = 0, scale = 2, bias = 0;
  // A reflected image repeats with `period`. Within a period, pixel i equals pixel `mirror` - i.
  int64_t period, mirror;
};

}  // namespace memfit::reference

#endif  // MEMFIT_KERNELS_REFERENCE_GRID_AXIS_H_
