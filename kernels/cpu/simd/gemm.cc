#include "memfit/kernels/cpu/simd/gemm.h"

#include <algorithm>
#include <array>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemm.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/tile-inl.h"
#include "memfit/kernels/cpu/simd/traits-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

template <int kRows, int kVectors>
struct PlainTile : Tile<kRows, kVectors> {
  // Addresses are integers because a row may start outside A, in the padding.
  HWY_INLINE void AddRun(const uintptr_t (&a)[kRows], uintptr_t at, uintptr_t step, const float* b,
                         int64_t b_stride, int64_t depth, Prefetcher& ahead) {
    do {
      this->Accumulate(
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          [&](int row) MEMFIT_LAMBDA { return *reinterpret_cast<const float*>(a[row] + at); }, b);
      if constexpr (kVectors > 1) ahead.Step();
      at += step;
      b += b_stride;
    } while (--depth > 0);
  }

  HWY_INLINE void Multiply(const GemmJob& job, const RowStart* rows, Prefetcher& ahead) {
    const auto start = [&](int row) MEMFIT_LAMBDA {
      return reinterpret_cast<uintptr_t>(job.a) + rows[row].offset * sizeof(float);
    };
    const uintptr_t step = job.step * sizeof(float);
    uintptr_t a[kRows];
    uint64_t some_miss = 0, all_miss = ~uint64_t{0};
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      a[row] = start(row);
      some_miss |= rows[row].missing;
      all_miss &= rows[row].missing;
    }
    if (some_miss == 0) {
      for (const Segment& segment : job.segments) {
        AddRun(a, segment.offset * sizeof(float), step, job.b + segment.b_row * job.b_stride,
               job.b_stride, segment.depth, ahead);
      }
      return;
    }
    for (const Segment& segment : job.segments) {
      if ((all_miss & segment.needs) != 0) continue;
      // kZeros can only be read with a step of 1, so other steps go one element at a time.
      const int64_t run = job.step == 1 || (some_miss & segment.needs) == 0 ? segment.depth : 1;
      for (int64_t k = 0; k < segment.depth; k += run) {
        const uintptr_t at = segment.offset * sizeof(float) + k * step;
        const uintptr_t zeros = reinterpret_cast<uintptr_t>(kZeros) - at;
        MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
          a[row] = (rows[row].missing & segment.needs) != 0 ? zeros : start(row);
        }
        AddRun(a, at, step, job.b + (segment.b_row + k) * job.b_stride, job.b_stride, run, ahead);
      }
    }
  }
};

template <int kRows, int kVectors>
void MultiplyTiles(const GemmJob& job, int64_t first, int64_t end, Prefetcher& shared) {
  Prefetcher ahead = shared;
  for (; first < end; first += kRows) {
    PlainTile<kRows, kVectors> tile;
    tile.WithInitial(job, first, [](V& sum, int, V initial) MEMFIT_LAMBDA { sum = initial; });
    tile.Multiply(job, &job.rows[first], ahead);
    tile.Finish(job, first);
  }
  shared = ahead;
}

template <size_t... kIndex>
constexpr auto TileRoutines(std::index_sequence<kIndex...>) {
  return std::array{MultiplyTiles<kIndex / kPanelVectors + 1, kIndex % kPanelVectors + 1>...};
}

void Multiply(const GemmJob& job) {
  static constexpr auto kRoutines = TileRoutines(kTileShapes);
  const EvenTiles tiles(job.rows.size(), kTileRows);
  Prefetcher ahead(job, tiles.count);
  tiles.Run(kRoutines, job, job.rows.size(), job.columns, ahead);
}

// Transposes a block of at most kLanes by kLanes, by interleaving its two halves log2(kLanes)
// times.
HWY_INLINE void TransposeSquare(const float* from, int64_t from_stride, int64_t rows,
                                int64_t columns, float* to, int64_t to_stride) {
  V now[kLanes], next[kLanes];
  MEMFIT_UNROLL for (int i = 0; i < kLanes; ++i) {
    now[i] = i < columns ? Load(from + i * from_stride, rows) : hn::Zero(d);
  }
  MEMFIT_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    MEMFIT_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(d, now[i], now[i + kLanes / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(d, now[i], now[i + kLanes / 2]);
    }
    MEMFIT_UNROLL for (int i = 0; i < kLanes; ++i) now[i] = next[i];
  }
  MEMFIT_UNROLL for (int i = 0; i < kLanes; ++i) {
    if (i < rows) Store(now[i], to + i * to_stride, columns);
  }
}

void Copy(const Matrix& given, float* to, int64_t stride) {
  const Matrix from = given;
  if (from.column_stride != 1 && from.row_stride == 1 && from.rows > 2) {
    for (int64_t row = 0; row < from.rows; row += kLanes) {
      for (int64_t column = 0; column < from.columns; column += kLanes) {
        TransposeSquare(from.data + column * from.column_stride + row, from.column_stride,
                        std::min(kLanes, from.rows - row), std::min(kLanes, from.columns - column),
                        to + row * stride + column, stride);
      }
    }
    return;
  }
  for (int64_t row = 0; row < from.rows; ++row, to += stride) {
    const float* const line = from.data + row * from.row_stride;
    if (from.column_stride == 0 || from.column_stride == 1) {
      ForVectors(from.columns, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
        Store(from.column_stride == 0 ? Splat(*line) : Load(line + i, count), to + i, count);
      });
    } else {
      int64_t i = 0;
      for (; from.column_stride == 2 && i + kLanes < from.columns; i += kLanes) {
        const V low = hn::LoadU(d, line + 2 * i), high = hn::LoadU(d, line + 2 * i + kLanes);
        hn::StoreU(hn::ConcatEven(d, high, low), d, to + i);
      }
      for (; i < from.columns; ++i) {
        hwy::CopyBytes<sizeof(float)>(line + i * from.column_stride, to + i);
      }
    }
  }
}

void Fill(GemmRoutines* routines) { *routines = {kLanes, kPanelVectors * kLanes, Multiply, Copy}; }

// A NaN score need not become the maximum, since it makes its column's sum NaN anyway.
void UpdateSoftmax(const OnlineSoftmax& given, float* scores, int64_t rows) {
  const OnlineSoftmax state = given;
  const int64_t stride = state.columns;
  for (int64_t i = 0; i < state.columns; i += kLanes) {
    const V before = hn::LoadU(d, state.largest + i);
    V largest = before, other = before;
    for (int64_t row = 0; row < rows; row += 2) {
      largest = ClampMin(largest, hn::LoadU(d, scores + row * stride + i));
      other = ClampMin(other, hn::LoadU(d, scores + std::min(row + 1, rows - 1) * stride + i));
    }
    largest = ClampMin(largest, other);
    hn::StoreU(largest, d, state.largest + i);
    const V shift = hn::IfThenZeroElse(hn::Eq(largest, Splat(-INFINITY)), largest);
    V sum = hn::Zero(d);
    for (int64_t row = 0; row < rows; ++row) {
      const V weight = FlushedExp(hn::Sub(hn::LoadU(d, scores + row * stride + i), shift));
      hn::StoreU(weight, d, scores + row * stride + i);
      sum = hn::Add(sum, weight);
    }
    const V factor = FlushedExp(hn::Sub(before, shift));
    hn::StoreU(hn::MulAdd(hn::LoadU(d, state.sums + i), factor, sum), d, state.sums + i);
    if (hn::AllTrue(d, hn::Eq(before, largest))) continue;
    for (int64_t row = 0; row < state.width; ++row) {
      float* const total = state.totals + row * stride + i;
      hn::StoreU(hn::Mul(hn::LoadU(d, total), factor), d, total);
    }
  }
}

SoftmaxUpdateRoutine FindSoftmaxUpdate() { return UpdateSoftmax; }

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);
HWY_EXPORT(FindSoftmaxUpdate);

GemmRoutines FindGemmRoutines() {
  GemmRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(&routines);
  return routines;
}

SoftmaxUpdateRoutine FindSoftmaxUpdateRoutine() {
  return HWY_DYNAMIC_DISPATCH(FindSoftmaxUpdate)();
}

}  // namespace memfit::cpu
#endif
