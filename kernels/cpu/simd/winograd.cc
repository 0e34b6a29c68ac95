#include "memfit/kernels/cpu/simd/winograd.h"

#include <algorithm>
#include <array>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/winograd.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"
#include "memfit/kernels/cpu/simd/traits-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// sum + factor * x, for a factor that is known when compiling.
HWY_INLINE V AddScaled(V sum, double factor, V x) {
  if (factor == 1 || factor == -1) return factor == 1 ? hn::Add(sum, x) : hn::Sub(sum, x);
  return factor < 0 ? hn::NegMulAdd(Splat(-factor), x, sum) : hn::MulAdd(Splat(factor), x, sum);
}

// The 1-D transforms of F(kOutputs, kTaps), by Toom-Cook interpolation. The points are zero, pairs
// p and -p, and infinity, in that order. The two points of a pair share their even and odd terms.
template <int kOutputs, int kTaps>
struct ToomCook {
  static constexpr int kIn = kOutputs + kTaps - 1, kOut = kOutputs, kFilter = kTaps;
  static constexpr int kPairs = (kIn - 1) / 2;

  // With two pairs, these points give less rounding error than the usual 1 and 2.
  static constexpr std::array<double, 3> kPoints =
      kPairs == 2 ? std::array{0.625, 1.5, 0.0} : std::array{1.0, 2.0, 0.5};

  using Coefficients = std::array<double, 8>;

  // Row i has the coefficients of the product of (z - p^2) over all pairs except pair i. Row kPairs
  // is the product over all pairs.
  static constexpr std::array<Coefficients, 4> kProducts = [] {
    std::array<Coefficients, 4> products = {};
    for (int i = 0; i <= kPairs; ++i) {
      Coefficients& c = products[i] = {1};
      for (int pair = 0; pair < kPairs; ++pair) {
        for (int j = kPairs; pair != i && j >= 0; --j)
          c[j] = (j > 0 ? c[j - 1] : 0) - c[j] * kPoints[pair] * kPoints[pair];
      }
    }
    return products;
  }();

  static constexpr std::array<Coefficients, 3> kPowers = [] {
    std::array<Coefficients, 3> powers = {};
    for (int i = 0; i < kPairs; ++i) {
      for (int j = 0; j < kIn; ++j) powers[i][j] = j == 0 ? 1 : powers[i][j - 1] * kPoints[i];
    }
    return powers;
  }();

  // The denominator of the Lagrange polynomial of each pair.
  static constexpr Coefficients kNorms = [] {
    Coefficients norms = {};
    for (int i = 0; i < kPairs; ++i) {
      for (int j = 0; j < kPairs; ++j) norms[i] += 2 * kProducts[i][j] * kPowers[i][2 * j + 2];
    }
    return norms;
  }();

  // Returns the sum of c[j] * x[2j] for j up to `degree`. c[degree] must be 1.
  static HWY_INLINE V Monic(const Coefficients& c, int degree, const V* x) {
    V sum = x[2 * degree];
    MEMFIT_UNROLL for (int j = 0; j < degree; ++j) sum = AddScaled(sum, c[j], x[2 * j]);
    return sum;
  }

  static HWY_INLINE void Input(const V* x, V* out) {
    out[0] = Monic(kProducts[kPairs], kPairs, x);
    if constexpr (kIn > 1) out[kIn - 1] = Monic(kProducts[kPairs], kPairs, x + 1);
    MEMFIT_UNROLL for (int i = 0; i < kPairs; ++i) {
      const V odd = Monic(kProducts[i], kPairs - 1, x + 1);
      const V even = Monic(kProducts[i], kPairs - 1, x + 2);
      out[2 * i + 1] = AddScaled(even, kPoints[i], odd);
      out[2 * i + 2] = AddScaled(even, -kPoints[i], odd);
    }
  }

  static HWY_INLINE void Filter(const V* g, V* out) {
    out[0] = g[0];
    out[kIn - 1] = g[kTaps - 1];
    MEMFIT_UNROLL for (int i = 0; i < kPairs; ++i) {
      V terms[2] = {g[0], g[1]};
      MEMFIT_UNROLL for (int j = 2; j < kTaps; ++j) {
        terms[j % 2] = AddScaled(terms[j % 2], kPowers[i][j - j % 2], g[j]);
      }
      out[2 * i + 1] = AddScaled(terms[0], kPoints[i], terms[1]);
      out[2 * i + 2] = AddScaled(terms[0], -kPoints[i], terms[1]);
    }
  }

  static HWY_INLINE void Output(const V* m, V* out) {
    MEMFIT_UNROLL for (int j = 0; j < kOutputs; ++j) {
      V sum = j + 1 == kOutputs ? m[kIn - 1]
              : j == 0          ? hn::Mul(m[0], Splat(1 / kProducts[kPairs][0]))
                                : hn::Zero(d);
      MEMFIT_UNROLL for (int i = 0; i < kPairs; ++i) {
        sum = AddScaled(sum, kPowers[i][j] / kNorms[i],
                        AddScaled(m[2 * i + 1], j % 2 == 0 ? 1 : -1, m[2 * i + 2]));
      }
      out[j] = sum;
    }
  }
};

// Transforms the columns of a matrix of vectors, and then the rows of the result.
template <int kRowsIn, int kRowsOut, auto kDown, int kColumnsIn, int kColumnsOut, auto kAcross,
          typename Get, typename Put>
HWY_INLINE void Transform2D(const Get& get, const Put& put) {
  V half[kRowsOut][kColumnsIn];
  MEMFIT_UNROLL for (int j = 0; j < kColumnsIn; ++j) {
    V in[kRowsIn], out[kRowsOut];
    MEMFIT_UNROLL for (int i = 0; i < kRowsIn; ++i) in[i] = get(i, j);
    kDown(in, out);
    MEMFIT_UNROLL for (int i = 0; i < kRowsOut; ++i) half[i][j] = out[i];
  }
  MEMFIT_UNROLL for (int i = 0; i < kRowsOut; ++i) {
    V out[kColumnsOut];
    kAcross(half[i], out);
    MEMFIT_UNROLL for (int j = 0; j < kColumnsOut; ++j) put(i, j, out[j]);
  }
}

// Advances a pointer and returns its old value. The asm stops the compiler from precomputing dozens
// of offsets and keeping them on the stack.
template <typename T>
HWY_INLINE T* Advance(T*& pointer, int64_t step) {
  T* const before = pointer;
  pointer += step;
  asm("" : "+r"(pointer));
  return before;
}

// A bit for each of `count` positions from `first` on that lies within `extent`.
HWY_INLINE uint32_t Inside(int64_t first, int count, int64_t extent) {
  const auto below = [&](int64_t end) { return (1u << std::clamp<int64_t>(end, 0, count)) - 1; };
  return below(extent - first) & ~below(-first);
}

template <typename Y, typename X>
void TransformInput(const InputTiles& given, const PointMatrices& result) {
  const InputTiles in = given;  // Copies, which stores cannot change.
  const PointMatrices to = result;
  const uint32_t lines = Inside(in.first_line, Y::kIn, in.lines);
  for (int64_t tile = 0; tile < in.tiles; ++tile) {
    const int64_t first = in.first_pixel + tile * X::kOut;
    const uint32_t pixels = Inside(first, X::kIn, in.pixels);
    for (int64_t channel = 0; channel < in.channels; channel += kLanes) {
      const int64_t count = std::min(kLanes, in.channels - channel);
      int64_t column = in.first_line * in.line_stride + first * in.pixel_stride + channel, at = 0;
      uint32_t inside = 0;
      float* out = to.data + tile * to.row_stride + channel;
      Transform2D<Y::kIn, Y::kIn, Y::Input, X::kIn, X::kIn, X::Input>(
          [&](int i, int j) MEMFIT_LAMBDA {
            at = i == 0 ? std::exchange(column, column + in.pixel_stride) : at + in.line_stride;
            if (i == 0) inside = (pixels >> j & 1) != 0 ? lines : 0;
            asm("" : "+r"(at), "+r"(inside));
            return HWY_LIKELY(inside >> i & 1) ? Load(in.x + at, count) : hn::Zero(d);
          },
          [&](int, int, V x) MEMFIT_LAMBDA { hn::StoreU(x, d, Advance(out, to.point_stride)); });
    }
  }
}

template <typename Y, typename X>
void TransformFilter(const FilterRows& given, int band, const PointMatrices& result) {
  const FilterRows in = given;
  const PointMatrices to = result;
  // At zero and at infinity, the filter's value is one of its lines.
  const bool interpolates = band > 0 && band + 1 < Y::kIn;
  const V point = Splat(interpolates ? Y::kPoints[(band - 1) / 2] * (band % 2 == 1 ? 1 : -1) : 0);
  const int64_t line_stride = X::kFilter * in.tap_stride;
  const float* const last = in.data + (band == 0 ? 0 : Y::kFilter - 1) * line_stride;
  for (int64_t row = 0; row < in.rows; ++row) {
    for (int64_t column = 0; column < in.columns; column += kLanes) {
      const float* const from = last + row * in.row_stride + column;
      V line[X::kFilter], points[X::kIn];
      MEMFIT_UNROLL for (int j = 0; j < X::kFilter; ++j) {
        line[j] = hn::LoadU(d, from + j * in.tap_stride);
      }
      MEMFIT_UNROLL for (int i = 1; i < Y::kFilter; ++i) {
        if (!interpolates) break;
        MEMFIT_UNROLL for (int j = 0; j < X::kFilter; ++j) {
          line[j] =
              hn::MulAdd(line[j], point, hn::LoadU(d, from - i * line_stride + j * in.tap_stride));
        }
      }
      X::Filter(line, points);
      float* out = to.data + row * to.row_stride + column;
      MEMFIT_UNROLL for (const V& x : points) hn::StoreU(x, d, Advance(out, to.point_stride));
    }
  }
}

template <typename Y, typename X>
void TransformOutput(const PointMatrices& sums, const OutputTiles& given) {
  const PointMatrices from = sums;
  const OutputTiles out = given;
  const V low = Splat(out.lines[0].low), high = Splat(out.lines[0].high);
  for (int64_t first = 0; first < out.pixels; first += X::kOut) {
    for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
      const int64_t count = std::min(kLanes, out.channels - channel);
      const V bias = out.bias != nullptr ? Load(out.bias + channel, count) : hn::Zero(d);
      const float* column = from.data + first / X::kOut * from.row_stride + channel;
      const float* at = nullptr;
      Sink sink;
      Transform2D<Y::kIn, Y::kOut, Y::Output, X::kIn, X::kOut, X::Output>(
          [&](int i, int) MEMFIT_LAMBDA {
            if (i == 0) at = Advance(column, from.point_stride);
            return hn::LoadU(d, Advance(at, X::kIn * from.point_stride));
          },
          [&](int i, int j, V sum) MEMFIT_LAMBDA {
            if (i >= std::ssize(out.lines) || first + j >= out.pixels) return;
            if (j == 0) sink = out.lines[i];
            StoreToSink(hn::Add(sum, bias), sink, low, high, first + j, channel, count);
          });
    }
  }
}

template <int kLines, int kTapsDown, int kPixels, int kTapsAcross>
constexpr WinogradVariant Variant() {
  using Y = ToomCook<kLines, kTapsDown>;
  using X = ToomCook<kPixels, kTapsAcross>;
  // A filter of one column has its taps and points in the same order as a filter of one line, so it
  // is transformed as one.
  using Across = std::conditional_t<kTapsAcross == 1, Y, X>;
  using Down = std::conditional_t<kTapsAcross == 1, X, Y>;
  return {{kLines, kTapsDown},  {kPixels, kTapsAcross},        Across::kIn,
          TransformInput<Y, X>, TransformFilter<Down, Across>, TransformOutput<Y, X>};
}

std::span<const WinogradVariant> Variants() {
#if MEMFIT_HAS_FMA
  static constexpr WinogradVariant kVariants[] = {
      Variant<4, 3, 4, 3>(), Variant<2, 3, 4, 3>(), Variant<2, 5, 2, 5>(), Variant<1, 1, 4, 3>(),
      Variant<4, 3, 1, 1>(), Variant<1, 1, 2, 7>(), Variant<2, 7, 1, 1>()};
  return kVariants;
#else
  return {};
#endif
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Variants);

std::span<const WinogradVariant> FindWinogradVariants() { return HWY_DYNAMIC_DISPATCH(Variants)(); }

}  // namespace memfit::cpu
#endif
