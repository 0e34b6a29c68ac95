#include "memfit/kernels/cpu/simd/paired_gemm.h"

#include <bit>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/paired_gemm.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/accuracy-inl.h"
#include "memfit/kernels/cpu/simd/tile-inl.h"
#include "memfit/kernels/cpu/simd/traits-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// The tiles fill 32 registers of 16 floats, and their multiply-add is written in x86 assembly.
#if MEMFIT_VECTOR_REGISTERS >= 32 && MEMFIT_VECTOR_BYTES == 64 && MEMFIT_HAS_X86_ASSEMBLY

// Terms are paired in whole vectors of A. Every other pair is computed as
// a0 a1 + b0 b1 - (a0 - b1) (a1 - b0), so that the extra products cancel even if A is all positive.
constexpr int kPairedVectors = kPairedColumns / kLanes;

// Each column of B must have at least this fraction of the columns' mean square.
constexpr float kMinMeanSquareFraction = 1.f / 64;

// A sum's error is modelled as this factor, times the unit roundoff u, times the squared norms of
// its scaled row and its column. The largest factor measured is 1.6, except on operands of one
// sign, whose plain error bound is far above the estimate of it.
constexpr float kSumError = 2;

// The threshold of a column's shortfall is this many times B's root mean square over its depth.
constexpr float kThreshold = 6;

// Returns the power of two nearest to the square root of `mean_square`, or zero if that is outside
// a safe range.
HWY_INLINE float MagnitudeOf(float mean_square) {
  if (!(mean_square > 0x1p-60f && mean_square < 0x1p40f)) return 0;
  const uint32_t exponent = std::bit_cast<uint32_t>(mean_square) >> 23;
  return std::bit_cast<float>((exponent + 128) / 2 << 23);
}

// Returns the smallest PairedRow::norm_ratio that is accurate with one vector of columns, whose
// squared norms are `squares`. It assumes that a scaled row has about B's mean square.
HWY_INLINE float MinNormRatio(const float* b, int64_t stride, int64_t depth, V squares,
                              float mean_square) {
  const V inverse_threshold = Splat(depth / (kThreshold * std::sqrt(mean_square)));
  V shortfall = hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k) {
    const V weight = hn::Abs(hn::LoadU(d, b + k * stride));
    shortfall = AddShortfall(shortfall, hn::Mul(weight, inverse_threshold));
  }
  const V norms = hn::MulAdd(squares, Splat(1 / (depth * mean_square)), Splat(1));
  const V error =
      hn::Mul(norms, Splat(kSumError * std::sqrt(depth) / (kErrorMultiple * kThreshold)));
  return hn::ReduceMax(d, hn::Add(hn::Sqrt(shortfall), error));
}

PairedColumns ComputeColumnStats(const float* b, int64_t stride, int64_t depth) {
  PairedColumns columns = {};
  V squares[kPairedVectors];
  float total = 0, least = INFINITY;
  for (int64_t i = 0; i < kPairedVectors; ++i) {
    const float* const own = b + i * kLanes;
    const auto at = [&](int64_t k) MEMFIT_LAMBDA { return hn::LoadU(d, own + k * stride); };
    V products = hn::Zero(d), sum = hn::Zero(d), largest = hn::Zero(d);
    for (int64_t k = 0; k < depth / kLanes * kLanes; k += 4)
      products = hn::Add(products, hn::MulSub(at(k), at(k + 1), hn::Mul(at(k + 2), at(k + 3))));
    for (int64_t k = 0; k < depth; ++k) {
      sum = hn::MulAdd(at(k), at(k), sum);
      largest = hn::Max(largest, hn::Abs(at(k)));
    }
    if (HasIntegerColumn(own, stride, depth, kLanes, largest)) return {};
    hn::StoreU(products, d, columns.products + i * kLanes);
    squares[i] = sum;
    total += hn::ReduceSum(d, sum);
    least = std::min(least, hn::ReduceMin(d, sum));
  }
  if (least < kMinMeanSquareFraction * total / kPairedColumns) return {};
  const float mean_square = total / kPairedColumns / depth;
  columns.magnitude = MagnitudeOf(mean_square);
  for (int64_t i = 0; i < kPairedVectors; ++i) {
    const float ratio = MinNormRatio(b + i * kLanes, stride, depth, squares[i], mean_square);
    columns.min_norm_ratio = std::max(columns.min_norm_ratio, ratio);
  }
  return columns;
}

HWY_INLINE const float* RowOf(const GemmJob& job, int64_t row) {
  const auto [offset, missing] = job.rows[row];
  return (missing & job.segments[0].needs) != 0 ? kZeros
                                                : job.a + (offset + job.segments[0].offset);
}

void ComputeRowStats(const GemmJob& job, PairedRow* rows) {
  const int64_t depth = job.segments[0].depth;
  const V signs = hn::Dup128VecFromValues(d, 1, 0, -1, 0);
  const float share = 1.f / depth;
  for (int64_t row = 0; row < std::ssize(job.rows); ++row) {
    const float* const a = RowOf(job, row);
    V products = hn::Zero(d), squares = hn::Zero(d), sums = hn::Zero(d);
    ForVectors(depth, [&](int64_t k, int64_t count) MEMFIT_LAMBDA {
      const V x = Load(a + k, count);
      if (count == kLanes) products = hn::MulAdd(x, hn::Reverse2(d, x), products);
      squares = hn::MulAdd(x, x, squares);
      sums = hn::Add(sums, hn::Abs(x));
    });
    const float sum = hn::ReduceSum(d, sums), square = hn::ReduceSum(d, squares);
    const float magnitude = MagnitudeOf(square * share);
    rows[row] = {hn::ReduceSum(d, hn::Mul(products, signs)), magnitude,
                 magnitude > 0 ? sum / std::sqrt(square)
                 : sum == 0    ? INFINITY
                               : 0};
  }
}

// Computes `count` rows of the job with the plain microkernel.
HWY_NOINLINE void MultiplyPlainly(GemmJob job, int64_t first, int64_t count) {
  const auto skip = [&](auto& rows) {
    if (rows.data != nullptr) rows.data += first * rows.stride;
  };
  job.rows = job.rows.subspan(first, count);
  skip(job.initial);
  skip(job.sink);
  skip(job.sink.addend);
  job.upcoming = {};
  FindGemmRoutines().multiply(job);
}

// A double buffer in L1 for a tile's rows of A, which are scaled one vector ahead of their use.
template <int kRows>
class ScaledRows {
 public:
  using Vectors = float[kRows][kLanes];

  HWY_INLINE void Start(int row, const float* a, float factor) {
    rows_[row] = a;
    factors_[row] = factor;
  }

  HWY_INLINE void Scale(int64_t k, int64_t count) {
    asm volatile("" : : "r"(this) : "memory");  // Keeps the members out of registers.
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      hn::Store(hn::Mul(Load(rows_[row] + k, count), Splat(factors_[row])), d,
                scaled_[k / kLanes & 1][row]);
    }
    asm volatile("" : : "r"(this) : "memory");
  }

  HWY_INLINE const Vectors& operator[](int64_t k) const { return scaled_[k / kLanes & 1]; }

 private:
  alignas(kLineBytes) Vectors scaled_[2];
  const float* rows_[kRows];
  float factors_[kRows];
};

template <int kRows, int kVectors>
struct PairedTile : Tile<kRows, kVectors> {
  template <bool kSubtracts>
  HWY_INLINE void AddPair(const float* a, const float* b, int64_t stride) {
    V b0[kVectors], b1[kVectors];
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      b0[i] = hn::LoadU(d, b + i * kLanes);
      b1[i] = hn::LoadU(d, b + stride + i * kLanes);
    }
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const V a0 = Splat(a[row * kLanes]), a1 = Splat(a[row * kLanes + 1]);
      MEMFIT_UNROLL for (int i = kVectors - 1; i >= 0; --i) {
        V& sum = this->sums[row][i];
        if (i >= kPairedVectors) {
          AddProduct(sum, a0, b0[i]);
          AddProduct(sum, a1, b1[i]);
        } else if (kSubtracts) {
          AddProduct(sum, hn::Sub(b1[i], a0), hn::Sub(a1, b0[i]));
        } else {
          AddProduct(sum, hn::Add(a0, b1[i]), hn::Add(a1, b0[i]));
        }
      }
    }
  }

  // This is in assembly because every register is in use, and the compiler would move the
  // accumulators between them.
  static HWY_INLINE void AddProduct(V& sum, V x, V y) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(y.raw));
  }

  HWY_INLINE void Multiply(const GemmJob& job, ScaledRows<kRows>& a, Prefetcher& ahead) {
    const int64_t depth = job.segments[0].depth, stride = job.b_stride;
    const float* b = job.b + job.segments[0].b_row * stride;
    a.Scale(0, kLanes);
    int64_t k = 0;
    do {
      a.Scale(k + kLanes, std::min(depth - k - kLanes, kLanes));
      ahead.Steps(kLanes);
      const float* const x = a[k][0];
#pragma GCC unroll 1
      for (int i = 0; i < kLanes; i += 4, b += 4 * stride) {
        AddPair<false>(x + i, b, stride);
        AddPair<true>(x + i + 2, b + 2 * stride, stride);
      }
      k += kLanes;
    } while (k + kLanes <= depth);
    for (int64_t i = 0; k + i < depth; ++i, b += stride)
      this->Accumulate([&](int row) MEMFIT_LAMBDA { return a[k][row][i]; }, b);
  }
};

template <int kRows, int kVectors>
void MultiplyTiles(const GemmJob& job, const PairedRow* rows, const PairedColumns& columns,
                   int64_t first, int64_t end, Prefetcher& shared) {
  Prefetcher ahead = shared;
  const float inverse = 1 / columns.magnitude;
  for (; first < end; first += kRows) {
    const PairedRow* const own = rows + first;
    bool accurate = true;
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      accurate &= own[row].norm_ratio >= columns.min_norm_ratio;
    }
    if (HWY_UNLIKELY(!accurate)) {
      ahead.Steps(job.segments[0].depth);
      MultiplyPlainly(job, first, kRows);
      continue;
    }
    PairedTile<kRows, kVectors> tile;
    ScaledRows<kRows> a;
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const float factor = own[row].magnitude > 0 ? columns.magnitude / own[row].magnitude : 0;
      a.Start(row, RowOf(job, first + row), factor);
      const V extra = Splat(-own[row].products * factor * factor);
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        tile.sums[row][i] = i < kPairedVectors
                                ? hn::Sub(extra, hn::LoadU(d, columns.products + i * kLanes))
                                : hn::Zero(d);
      }
    }
    tile.Multiply(job, a, ahead);
    tile.WithInitial(job, first, [&](V& sum, int row, V initial) MEMFIT_LAMBDA {
      sum = hn::MulAdd(sum, Splat(own[row].magnitude * inverse), initial);
    });
    tile.Finish(job, first);
  }
  shared = ahead;
}

template <int kRows, int kVectors>
void MultiplyPanel(const GemmJob& job, const PairedRow* rows, const PairedColumns& columns) {
  const EvenTiles tiles(job.rows.size(), kRows);
  const int64_t full = tiles.height == kRows ? job.rows.size() : tiles.taller;
  Prefetcher ahead(job, tiles.count);
  MultiplyTiles<kRows, kVectors>(job, rows, columns, 0, full, ahead);
  MultiplyTiles<kRows - 1, kVectors>(job, rows, columns, full, job.rows.size(), ahead);
}

void Multiply(const GemmJob& job, const PairedRow* rows, const PairedColumns& columns) {
  (job.columns > 3 * kLanes ? MultiplyPanel<5, 4> : MultiplyPanel<6, 3>)(job, rows, columns);
}

const PairRoutines* Find() {
  static constexpr PairRoutines kRoutines = {ComputeColumnStats, ComputeRowStats, Multiply};
  return __builtin_cpu_is("amd") ? &kRoutines : nullptr;
}

#else

const PairRoutines* Find() { return nullptr; }

#endif

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

const PairRoutines* FindPairRoutines() { return HWY_DYNAMIC_DISPATCH(Find)(); }

}  // namespace memfit::cpu
#endif
