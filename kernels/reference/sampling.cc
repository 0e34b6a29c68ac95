// The reference kernels for GridSample, RoiAlign and MaxRoiPool. Places are computed in float32
// unless they are given in float64, because their rounding decides which pixels are read.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "memfit/kernels/bounds.h"
#include "memfit/kernels/reference/grid_axis.h"
#include "memfit/kernels/reference/job.h"
#include "memfit/kernels/reference/roi_sampler.h"

namespace memfit::reference {
namespace {

// Clamps to plus or minus `limit`. NaN becomes the lower end.
Real Saturate(Real x, Real limit) { return x > -limit ? std::min(x, limit) : -limit; }

Real MaxOrNan(Real a, Real b) { return a < b || std::isnan(b) ? b : a; }

template <typename T>
Real PixelCoordinate(const GridAxis& axis, T given) {
  return Saturate(((given + axis.shift) * axis.scale - axis.bias) / 2,
                  std::max(kFarthestPixel, 2 * axis.extent));
}

// Returns the pixel that the padded image has at `i`, or nothing where it has a zero.
std::optional<int64_t> PaddedPixel(const GridAxis& axis, int64_t i) {
  if (i >= 0 && i < axis.extent) return i;
  if (axis.padding == GridAxis::Padding::kZeros) return std::nullopt;
  if (axis.padding == GridAxis::Padding::kBorder) return i < 0 ? 0 : axis.extent - 1;
  const int64_t within = (i % axis.period + axis.period) % axis.period;
  return std::min(within, axis.mirror - within);
}

Real TapWeight(const GridAxis& axis, Real distance) {
  if (axis.taps < 4) return axis.taps == 1 ? 1 : 1 - distance;
  if (distance > 1) return kCubicSlope * (distance - 1) * (distance - 2) * (distance - 2);
  return ((kCubicSlope + 2) * distance - (kCubicSlope + 3)) * distance * distance + 1;
}

// Interpolates along `axes`, which are the last axes of `image`, at the coordinates `at`. The axes
// before them are at `index`.
Real Interpolate(const Elements& image, std::span<const GridAxis> axes, const Real* at,
                 Index& index) {
  if (axes.empty()) return image[index];
  const GridAxis& axis = axes.front();
  const int before = axis.taps / 2 - 1;
  const auto first =
      static_cast<int64_t>(axis.taps == 1 ? std::nearbyint(*at) : std::floor(*at) - before);
  Real sum = 0;
  for (int64_t tap = first; tap < first + axis.taps; ++tap) {
    const std::optional<int64_t> pixel = PaddedPixel(axis, tap);
    if (!pixel) continue;
    index[image.rank() - axes.size()] = *pixel;
    sum +=
        TapWeight(axis, std::abs(*at - tap)) * Interpolate(image, axes.subspan(1), at + 1, index);
  }
  return sum;
}

template <typename T>
absl::Status GridSample(const Job& job) {
  const Elements x = job.in(0), grid = job.in(1), out = job.out();
  const int rank = x.rank() - 2;
  absl::InlinedVector<GridAxis, kMaxRank> axes;
  for (int i = 0; i < rank; ++i) axes.emplace_back(job.attributes(), x.shape()[2 + i]);
  ForEachIndex(out.shape(), [&](const Index& index) {
    Index point = {index[0]}, pixel = index;
    std::copy_n(index.begin() + 2, rank, point.begin() + 1);
    std::array<Real, kMaxRank> at = {};
    for (int i = 0; i < rank; ++i) {
      point[1 + rank] = rank - 1 - i;  // A point's coordinates start with the last axis.
      at[i] = PixelCoordinate(axes[i], static_cast<T>(grid[point]));
    }
    out.Set(index, Interpolate(x, axes, at.data(), pixel));
  });
  return absl::OkStatus();
}

// As in ONNX's reference, the mode "max" takes the largest weighted pixel, not the largest sample.
template <typename T>
absl::Status RoiAlign(const Job& job) {
  const Elements x = job.in(0), rois = job.in(1), out = job.out();
  const RoiSettings settings(job.attributes());
  for (int64_t region = 0; region < out.shape()[0]; ++region) {
    auto image = static_cast<int64_t>(job.in(2)[{region}]);
    MEMFIT_RETURN_IF_ERROR(NormalizeIndex(image, x.shape()[0]));
    const auto corner = [&](int i) { return static_cast<T>(rois[{region, i}]); };
    const RoiSampler<T> sampler(settings, {corner(0), corner(1), corner(2), corner(3)},
                                x.shape()[2], x.shape()[3]);
    ForEachAlong(out.shape(), AxesFrom(1), {region}, [&](const Index& index) {
      Real sum = 0, most = -INFINITY;
      const int64_t inside =
          sampler.ForEachTap(index[2], index[3], [&](int64_t row, int64_t column, T weight) {
            const Real term = weight * x[{image, index[1], row, column}];
            sum += term;
            most = MaxOrNan(most, term);
          });
      if (inside == 0) return out.Set(index, 0);
      if (inside < sampler.samples()) most = MaxOrNan(most, 0);
      out.Set(index, settings.takes_max ? most : sum / sampler.samples());
    });
  }
  return absl::OkStatus();
}

// Returns the pixels of one of MaxRoiPool's `bins`, for a region from `from` to `to` inclusive.
template <typename T>
Span PixelsOfBin(T from, T to, int64_t bin, int64_t bins, int64_t extent) {
  const T start = std::round(from), size = std::max<T>(std::round(to) - start + 1, 1) / bins;
  const auto clip = [&](T at) {
    return std::max<int64_t>(static_cast<int64_t>(Saturate(at, extent)), 0);
  };
  return {clip(std::floor(bin * size) + start), clip(std::ceil((bin + 1) * size) + start)};
}

// A bin that has no pixels gives zero.
template <typename T>
absl::Status MaxRoiPool(const Job& job) {
  const Elements x = job.in(0), rois = job.in(1), out = job.out();
  const float scale = job.attributes().Float("spatial_scale");
  for (int64_t region = 0; region < out.shape()[0]; ++region) {
    auto image = static_cast<int64_t>(Saturate(rois[{region, 0}], 0x1p62));
    MEMFIT_RETURN_IF_ERROR(NormalizeIndex(image, x.shape()[0]));
    const auto corner = [&](int i) { return static_cast<T>(rois[{region, 1 + i}]) * scale; };
    ForEachAlong(out.shape(), AxesFrom(1), {region}, [&](const Index& index) {
      const Span rows = PixelsOfBin(corner(1), corner(3), index[2], out.shape()[2], x.shape()[2]);
      const Span columns =
          PixelsOfBin(corner(0), corner(2), index[3], out.shape()[3], x.shape()[3]);
      Real most = rows.count() > 0 && columns.count() > 0 ? -INFINITY : 0;
      for (Index at = {image, index[1], rows.begin}; at[2] < rows.end; ++at[2]) {
        for (at[3] = columns.begin; at[3] < columns.end; ++at[3]) most = MaxOrNan(most, x[at]);
      }
      out.Set(index, most);
    });
  }
  return absl::OkStatus();
}

// Runs one of two kernels, by the type of the second input.
template <auto kForFloats, auto kForDoubles>
absl::Status ByPrecision(const Job& job) {
  return job.in(1).dtype() == DType::kFloat64 ? kForDoubles(job) : kForFloats(job);
}

}  // namespace

std::vector<Entry> SamplingKernels() {
  return {{"GridSample", ByPrecision<GridSample<float>, GridSample<double>>},
          {"MaxRoiPool", ByPrecision<MaxRoiPool<float>, MaxRoiPool<double>>},
          {"RoiAlign", ByPrecision<RoiAlign<float>, RoiAlign<double>>}};
}

}  // namespace memfit::reference
