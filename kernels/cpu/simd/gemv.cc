#include "memfit/kernels/cpu/simd/gemv.h"

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemv.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

constexpr int kStreams = 4;  // Rows or columns of the matrix that are read side by side.

// Multiplies a matrix with contiguous rows by `x`, as one dot product for each row.
void DotRows(const Matrix matrix, const float* x, float* sums) {
  for (int64_t first = 0; first < matrix.rows; first += kStreams) {
    const float* rows[kStreams];
    V totals[kStreams];
    MEMFIT_UNROLL for (int i = 0; i < kStreams; ++i) {
      rows[i] = matrix.data + std::min(first + i, matrix.rows - 1) * matrix.row_stride;
      totals[i] = hn::Zero(d);
    }
    ForVectors(matrix.columns, [&](int64_t k, int64_t count) MEMFIT_LAMBDA {
      const V factor = Load(x + k, count);
      MEMFIT_UNROLL for (int i = 0; i < kStreams; ++i) {
        totals[i] = hn::MulAdd(Load(rows[i] + k, count), factor, totals[i]);
      }
    });
    MEMFIT_UNROLL for (int i = 0; i < kStreams; ++i) sums[first + i] = hn::ReduceSum(d, totals[i]);
  }
}

template <int kCount>
HWY_INLINE void AddColumns(const Matrix& matrix, int64_t first, const float* x, float* sums) {
  V factors[kCount];
  MEMFIT_UNROLL for (int i = 0; i < kCount; ++i) factors[i] = Splat(x[first + i]);
  const float* const columns = matrix.data + first * matrix.column_stride;
  ForVectors(matrix.rows, [&](int64_t row, int64_t count) MEMFIT_LAMBDA {
    V sum = first > 0 ? hn::Load(d, sums + row) : hn::Zero(d);
    MEMFIT_UNROLL for (int i = 0; i < kCount; ++i) {
      sum = hn::MulAdd(Load(columns + i * matrix.column_stride + row, count), factors[i], sum);
    }
    hn::Store(sum, d, sums + row);
  });
}

void Multiply(const Matrix& given, const float* x, const Sink& sink) {
  const Matrix matrix = given;  // A copy, which stores cannot change.
  alignas(64) float sums[kMaxVectorResults];
  if (matrix.column_stride == 1) {
    DotRows(matrix, x, sums);
  } else {
    int64_t k = 0;
    for (; k + kStreams <= matrix.columns; k += kStreams) AddColumns<kStreams>(matrix, k, x, sums);
    for (; k < matrix.columns; ++k) AddColumns<1>(matrix, k, x, sums);
  }
  ForVectors(matrix.rows, [&](int64_t row, int64_t count) MEMFIT_LAMBDA {
    StoreToSink(Load(sums + row, count), sink, Splat(sink.low), Splat(sink.high), 0, row, count);
  });
}

void UpdateSoftmax(const OnlineSoftmax& state, float* scores, int64_t rows) {
  const V hidden = Splat(-INFINITY), before = Splat(*state.largest);
  V largest = before, sum = hn::Zero(d);
  ForVectors(rows, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
    largest = ClampMin(largest, Load(scores + i, count, hidden));
  });
  *state.largest = hn::ReduceMax(d, largest);
  const V shift = Splat(*state.largest == -INFINITY ? 0 : *state.largest);
  ForVectors(rows, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
    const V weight = FlushedExp(hn::Sub(Load(scores + i, count, hidden), shift));
    Store(weight, scores + i, count);
    sum = hn::Add(sum, weight);
  });
  const V factor = FlushedExp(hn::Sub(before, shift));
  *state.sums = *state.sums * hn::GetLane(factor) + hn::ReduceSum(d, sum);
  ForVectors(state.width, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
    Store(hn::Mul(Load(state.totals + i, count), factor), state.totals + i, count);
  });
}

void Fill(VectorRoutines* routines) { *routines = {Multiply, UpdateSoftmax}; }

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);

VectorRoutines FindVectorRoutines() {
  VectorRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(&routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
