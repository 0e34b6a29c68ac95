// The places at which RoiAlign samples an image, which its reference and tuned kernels share.
#ifndef MEMFIT_KERNELS_REFERENCE_ROI_SAMPLER_H_
#define MEMFIT_KERNELS_REFERENCE_ROI_SAMPLER_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "memfit/graph/footprint.h"

namespace memfit::reference {

// RoiAlign's attributes.
struct RoiSettings {
  explicit RoiSettings(const Attributes& attributes)
      : half_pixel(attributes.String("coordinate_transformation_mode") == "half_pixel"),
        takes_max(attributes.String("mode") == "max"),
        scale(attributes.Float("spatial_scale")),
        ratio(attributes.Int("sampling_ratio")),
        rows(attributes.Int("output_height")),
        columns(attributes.Int("output_width")) {}

  bool half_pixel, takes_max;
  float scale;
  int64_t ratio, rows, columns;
};

// The samples of one region, whose corners may be any numbers. The image must have pixels.
template <typename T>
class RoiSampler {
 public:
  RoiSampler(const RoiSettings& settings, const std::array<T, 4>& roi, int64_t height,
             int64_t width)
      : y_(settings, roi[1], roi[3], settings.rows, height),
        x_(settings, roi[0], roi[2], settings.columns, width) {}

  // The number of samples in a bin. Those that lie outside the image are zero.
  int64_t samples() const { return y_.samples * x_.samples; }

  // Calls `visit(y, x, weight)` for the four pixels around each sample of a bin that lies on the
  // image, and returns the number of such samples.
  template <typename Visit>
  [[gnu::always_inline]] int64_t ForEachTap(int64_t row, int64_t column, const Visit& visit) const {
    const Span rows = y_.NearImage(row), columns = x_.NearImage(column);
    int64_t inside = 0;
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const Sample y = y_.Locate(row, i);
      for (int64_t j = columns.begin; y.inside && j < columns.end; ++j) {
        const Sample x = x_.Locate(column, j);
        if (!x.inside) continue;
        visit(y.low, x.low, (1 - y.fraction) * (1 - x.fraction));
        visit(y.low, x.high, (1 - y.fraction) * x.fraction);
        visit(y.high, x.low, y.fraction * (1 - x.fraction));
        visit(y.high, x.high, y.fraction * x.fraction);
        ++inside;
      }
    }
    return inside;
  }

 private:
  // A coordinate that is `fraction` of the way from the pixel `low` to the pixel `high`.
  struct Sample {
    bool inside = false;
    int64_t low = 0, high = 0;
    T fraction = 0;
  };

  struct Axis {
    Axis(const RoiSettings& settings, T from, T to, int64_t bins, int64_t pixels)
        : extent(pixels), adaptive(settings.ratio <= 0) {
      const T shift = settings.half_pixel ? 0.5 : 0;
      start = from * settings.scale - shift;
      const T size = to * settings.scale - shift - start;
      bin_size = (settings.half_pixel ? size : std::max<T>(size, 1)) / bins;
      samples = adaptive ? Count(std::ceil(bin_size)) : settings.ratio;
    }

    // Converts to a count that can be squared. NaN becomes 0.
    static int64_t Count(T x) { return x > 0 ? static_cast<int64_t>(std::min<T>(x, 1 << 30)) : 0; }

    // Returns a range of a bin's samples that includes all those on the image. Adaptive samples are
    // over half a pixel apart, so that a huge region costs no more than one of the image's size.
    Span NearImage(int64_t bin) const {
      const int64_t most = 2 * extent + 8;
      if (!adaptive || samples <= most) return {0, samples};
      const int64_t first = Count((-1 - start - bin * bin_size) / bin_size * samples - 1);
      return {first, std::min(first + most, samples)};
    }

    Sample Locate(int64_t bin, int64_t sample) const {
      const T given = start + bin * bin_size + (sample + T{0.5}) * bin_size / samples;
      if (std::isnan(given) || given < -1 || given > extent) return {};
      const T at = std::max<T>(given, 0);
      const auto low = static_cast<int64_t>(at);
      if (low >= extent - 1) return {true, extent - 1, extent - 1, 0};
      return {true, low, low + 1, at - low};
    }

    int64_t extent;
    bool adaptive;
    T start, bin_size;
    int64_t samples;
  };

  Axis y_, x_;
};

}  // namespace memfit::reference

#endif  // MEMFIT_KERNELS_REFERENCE_ROI_SAMPLER_H_
