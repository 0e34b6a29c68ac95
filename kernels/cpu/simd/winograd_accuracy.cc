#include "memfit/kernels/cpu/simd/winograd_accuracy.h"

#include <algorithm>
#include <numeric>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/winograd_accuracy.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/accuracy-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// An output's error is modelled as this factor, times the unit roundoff u, times the 2-norms of its
// filter and its tile. The largest factors measured on dense and sparse operands are 4 to 14. They
// are larger on operands of one sign, but their plain error bound is then far above the estimate of
// it.
constexpr float kTileError = 12;

// The threshold of a filter's shortfall is this many times its 2-norm over its number of weights.
// Trained networks pass the most tiles with a figure from 0.5 to 1.
constexpr float kThreshold = 0.75f;

// Norms must be within this factor of 1, so that no square underflows and no transform overflows.
constexpr float kRange = 0x1p50f;

// The floor of a channel's scale. It keeps a channel whose weights are zero in its tile's norm, so
// that NaN or huge pixels there are noticed.
constexpr float kMinScale = 0x1p-40f;

void ChannelScales(const FilterPanel& panel, float* scales) {
  const auto [weights, taps, channels, columns] = panel;
  for (int64_t channel = 0; channel < channels; ++channel) {
    V sum = hn::Zero(d);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* const row = weights + (tap * channels + channel) * columns;
      ForVectors(columns, [&](int64_t i, int64_t count)
                              MEMFIT_LAMBDA { sum = hn::Add(sum, hn::Abs(Load(row + i, count))); });
    }
    scales[channel] = hn::ReduceSum(d, sum);
  }
  const float largest = *std::max_element(scales, scales + channels);
  for (int64_t i = 0; i < channels; ++i) scales[i] = std::max(scales[i] / largest, kMinScale);
}

// Returns the largest shortfall of `count` columns from `column` on, or infinity if they must take
// the direct kernel.
float ShortfallOfColumns(const FilterPanel& panel, const float* scales, int64_t column,
                         int64_t count) {
  const int64_t depth = panel.taps * panel.channels;
  const auto for_each_row = [&](const auto& body) MEMFIT_LAMBDA {
    const float* row = panel.weights + column;
    for (int64_t tap = 0; tap < panel.taps; ++tap) {
      for (int64_t channel = 0; channel < panel.channels; ++channel, row += panel.columns) {
        const V weight = hn::Abs(Load(row, count));
        body(weight, hn::Mul(weight, Splat(1 / scales[channel])));
      }
    }
  };
  V largest = hn::Zero(d), squares = hn::Zero(d), shortfall = hn::Zero(d);
  for_each_row([&](V weight, V scaled) MEMFIT_LAMBDA {
    largest = MaxOrNan(largest, weight);
    squares = hn::MulAdd(scaled, scaled, squares);
  });
  const V norm = hn::Sqrt(squares), inverse_threshold = hn::Div(Splat(depth / kThreshold), norm);
  const Mask zeros = hn::Eq(largest, hn::Zero(d));  // Such a filter gives exact zeros.
  const Mask in_range = hn::And(hn::Gt(norm, Splat(1 / kRange)), hn::Lt(norm, Splat(kRange)));
  if (!hn::AllTrue(d, hn::Or(zeros, in_range)) ||
      HasIntegerColumn(panel.weights + column, panel.columns, depth, count, largest)) {
    return INFINITY;
  }
  for_each_row([&](V, V scaled) MEMFIT_LAMBDA {
    shortfall = AddShortfall(shortfall, hn::Mul(scaled, inverse_threshold));
  });
  return std::sqrt(hn::ReduceMax(d, hn::IfThenZeroElse(zeros, shortfall)));
}

float Shortfall(const FilterPanel& panel, const float* scales) {
  float shortfall = 0;
  ForVectors(panel.columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
    shortfall = std::max(shortfall, ShortfallOfColumns(panel, scales, column, count));
  });
  return shortfall;
}

// Lane i of the result is the sum of the lanes of vector i, for kLanes vectors.
template <int kCount = kLanes>
HWY_INLINE V SumEach(const V* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    const V low = SumEach<kCount / 2>(vectors), high = SumEach<kCount / 2>(vectors + kCount / 2);
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
}

// Computes the norms of `width` pixels of a line of the image, from the first tile's start on,
// unless `norms` has them. Padding has norms of zero.
void MeasureLine(const InputTiles& given, int64_t line, int64_t width, const float* scales,
                 LineNorms& norms) {
  const InputTiles in = given;  // A copy, which stores cannot change.
  const std::tuple pixels(in.x, line, in.first_pixel, width);
  if (std::exchange(norms.pixels, pixels) == pixels) return;
  const int64_t end =
      line >= 0 && line < in.lines ? std::min(in.pixels, in.first_pixel + width) : 0;
  for (int64_t first = 0; first < width; first += kLanes) {
    V sums[kLanes], squares[kLanes];
    for (int64_t i = 0, pixel = in.first_pixel + first; i < kLanes; ++i, ++pixel) {
      V sum = hn::Zero(d), square = hn::Zero(d);
      if (pixel >= 0 && pixel < end) {
        const float* const x = in.x + line * in.line_stride + pixel * in.pixel_stride;
        ForVectors(in.channels, [&](int64_t channel, int64_t count) MEMFIT_LAMBDA {
          const V scaled = hn::Mul(Load(x + channel, count), Load(scales + channel, count));
          sum = hn::Add(sum, hn::Abs(scaled));
          square = hn::MulAdd(scaled, scaled, square);
        });
      }
      sums[i] = sum;
      squares[i] = square;
    }
    hn::Store(SumEach(sums), d, norms.sums + first);
    hn::Store(SumEach(squares), d, norms.squares + first);
  }
}

// ‖x‖₁ - shortfall ‖x‖₂ for a vector of neighbouring windows, whose top line is `top`.
HWY_INLINE V WindowBounds(const WinogradVariant& variant, PixelNormCache& norms, int64_t top,
                          int64_t pixel, float shortfall) {
  V sum = hn::Zero(d), square = hn::Zero(d);
  for (int i = 0; i < variant.y.taps; ++i) {
    const LineNorms& line = norms[top + i];
    for (int tap = 0; tap < variant.x.taps; ++tap) {
      sum = hn::Add(sum, hn::LoadU(d, line.sums + pixel + tap));
      square = hn::Add(square, hn::LoadU(d, line.squares + pixel + tap));
    }
  }
  return hn::NegMulAdd(Splat(shortfall), hn::Sqrt(square), sum);
}

void AccurateTiles(const WinogradVariant& variant, const InputTiles& in, int64_t lines,
                   int64_t pixels, const FilterStats& filters, PixelNormCache& norms,
                   bool* accurate) {
  const int64_t width = in.tiles * variant.x.outputs + variant.x.taps - 1;
  for (int i = 0; i < variant.y.points(); ++i)
    MeasureLine(in, in.first_line + i, width, filters.scales, norms[in.first_line + i]);

  // Down each column of pixels: the sum of their squares, and the least bound of their windows.
  alignas(64) float squares[LineNorms::kMaxPixels], bounds[LineNorms::kMaxPixels];
  for (int64_t pixel = 0; pixel < width; pixel += kLanes) {
    V square = hn::Zero(d), bound = Splat(INFINITY);
    for (int i = 0; i < variant.y.points(); ++i)
      square = hn::Add(square, hn::Load(d, norms[in.first_line + i].squares + pixel));
    for (int64_t i = 0; i < lines && pixel < pixels; ++i)
      bound =
          hn::Min(bound, WindowBounds(variant, norms, in.first_line + i, pixel, filters.shortfall));
    hn::Store(square, d, squares + pixel);
    hn::Store(bound, d, bounds + pixel);
  }

  for (int64_t tile = 0, first = 0; tile < in.tiles; ++tile, first += variant.x.outputs) {
    const float norm =
        std::sqrt(std::accumulate(squares + first, squares + first + variant.x.points(), 0.f));
    const float bound =
        *std::min_element(bounds + first, bounds + std::min(first + variant.x.outputs, pixels));
    accurate[tile] = norm > 1 / kRange && norm < kRange &&
                     kTileError * norm <= kErrorMultiple * kThreshold * bound;
  }
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(ChannelScales);
HWY_EXPORT(Shortfall);
HWY_EXPORT(AccurateTiles);

void FindChannelScales(const FilterPanel& panel, float* scales) {
  HWY_DYNAMIC_DISPATCH(ChannelScales)(panel, scales);
}

float FindShortfall(const FilterPanel& panel, const float* scales) {
  return HWY_DYNAMIC_DISPATCH(Shortfall)(panel, scales);
}

void FindAccurateTiles(const WinogradVariant& variant, const InputTiles& tiles, int64_t lines,
                       int64_t pixels, const FilterStats& filters, PixelNormCache& norms,
                       bool* accurate) {
  HWY_DYNAMIC_DISPATCH(AccurateTiles)(variant, tiles, lines, pixels, filters, norms, accurate);
}

}  // namespace memfit::cpu
#endif
