#include "memfit/kernels/cpu/simd/quantized/integer_gemm.h"

#include <array>
#include <type_traits>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/quantized/integer_gemm.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
#include "memfit/kernels/cpu/simd/tile-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kInterleave = kHasIntegerDotProducts ? 4 : 2;
using Element = std::conditional_t<kHasIntegerDotProducts, uint8_t, uint16_t>;
constexpr hn::Repartition<Element, Tag> kElements;
constexpr hn::Rebind<uint8_t, decltype(kElements)> kSourceBytes;
constexpr int64_t kSumsStride = kPanelVectors * kLanes;
constexpr int64_t kElementLanes = kInterleave * kLanes;

// Extends each byte to a lane of `tag`, which may be no wider.
template <typename D, typename Bytes>
HWY_INLINE hn::Vec<D> Extend(D tag, Bytes bytes) {
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    return bytes;
  } else {
    return hn::PromoteTo(tag, bytes);
  }
}

// Loads one step of a vector of B's columns.
HWY_INLINE VI LoadWeights(const std::byte* b) {
  const auto bytes =
      hn::LoadU(hn::RebindToSigned<decltype(kSourceBytes)>(), reinterpret_cast<const int8_t*>(b));
  return hn::BitCast(di, Extend(hn::RebindToSigned<decltype(kElements)>(), bytes));
}

HWY_INLINE VI AddProducts(VI sum, VI a, VI b) {
  if constexpr (kHasIntegerDotProducts) {
    return hn::SumOfMulQuadAccumulate(di, hn::BitCast(kUnsignedBytes, a),
                                      hn::BitCast(kSignedBytes, b), sum);
  }
  return hn::Add(sum,
                 hn::WidenMulPairwiseAdd(di, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b)));
}

// One step of A or of B, all of ones.
HWY_INLINE VI Ones() { return hn::BitCast(di, hn::Set(kElements, 1)); }

void CopyRuns(const RunCopy& given) {
  const RunCopy job = given;  // A copy, which stores cannot change.
  const int64_t last = (job.count - 1) / kElementLanes * kElementLanes, rest = job.count - last;
  const auto flip = hn::Set(kSourceBytes, job.flip);
  const auto copy = [&](const auto& load, const auto& load_rest) MEMFIT_LAMBDA {
    for (int64_t row = 0; row < job.rows; ++row) {
      auto* const to = reinterpret_cast<Element*>(job.to + row * job.to_stride);
      const int64_t start = row * job.from_stride;
      for (int64_t i = 0; i < last; i += kElementLanes)
        hn::StoreU(Extend(kElements, load(start + i)), kElements, to + i);
      const auto tail = Extend(kElements, load_rest(start + last));
      if (kHasMaskRegisters) {
        hn::BlendedStore(tail, hn::FirstN(kElements, rest), kElements, to + last);
      } else {
        hn::StoreU(tail, kElements, to + last);
      }
    }
  };
  if (job.from == nullptr) {
    const auto fill = [&](int64_t) MEMFIT_LAMBDA { return hn::Set(kSourceBytes, job.fill); };
    return copy(fill, fill);
  }
  const auto* const from = reinterpret_cast<const uint8_t*>(job.from);
  const auto load = [&](int64_t at)
                        MEMFIT_LAMBDA { return hn::Xor(hn::LoadU(kSourceBytes, from + at), flip); };
  copy(load, [&](int64_t at) MEMFIT_LAMBDA {
    if (kHasMaskRegisters)
      return hn::Xor(hn::MaskedLoad(hn::FirstN(kSourceBytes, rest), kSourceBytes, from + at), flip);
    if (HWY_LIKELY(job.end - job.from - at >= kElementLanes)) return load(at);
    return hn::Xor(hn::LoadN(kSourceBytes, from + at, rest), flip);
  });
}

int32_t SumRow(const std::byte* a, int64_t depth) {
  const auto* const row = reinterpret_cast<const Element*>(a);
  VI sum = hn::Zero(di);
  int64_t i = 0;
  for (; i + kElementLanes <= depth; i += kElementLanes)
    sum = AddProducts(sum, hn::BitCast(di, hn::LoadU(kElements, row + i)), Ones());
  sum = AddProducts(sum, hn::BitCast(di, hn::LoadN(kElements, row + i, depth - i)), Ones());
  return hn::ReduceSum(di, sum);
}

void SumColumns(const std::byte* b, int64_t steps, int64_t columns, int32_t* sums) {
  ForVectors(columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
    VI sum = hn::Zero(di);
    for (int64_t step = 0; step < steps; ++step)
      sum = AddProducts(sum, Ones(), LoadWeights(b + (step * columns + column) * kInterleave));
    hn::StoreN(sum, di, sums + column, count);
  });
}

template <int kRows, int kVectors>
void MultiplyTiles(const IntegerJob& job, int64_t first, int64_t end, Prefetcher& shared) {
  Prefetcher ahead = shared;
  const int64_t a_stride = job.a_stride, b_step = job.columns * kInterleave;
  for (; first < end; first += kRows) {
    VI sums[kRows][kVectors];
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      const VI term = hn::LoadU(di, job.column_terms + i * kLanes);
      MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) sums[row][i] = term;
    }
    const std::byte *a = job.a + first * a_stride, *b = job.b;
    for (const std::byte* const a_end = a + 4 * job.steps; a < a_end; a += 4, b += b_step) {
      VI weights[kVectors];
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        weights[i] = LoadWeights(b + i * kElementLanes);
      }
      MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
        const VI x = BroadcastWord(a + row * a_stride);
        MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
          sums[row][i] = AddProducts(sums[row][i], x, weights[i]);
          KeepInRegister(sums[row][i]);
        }
      }
      if constexpr (kVectors > 1) ahead.Step();
    }
    int32_t* const out = job.sums + first * kSumsStride;
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        hn::StoreU(sums[row][i], di, out + row * kSumsStride + i * kLanes);
      }
    }
  }
  shared = ahead;
}

template <size_t... kIndex>
constexpr auto TileRoutines(std::index_sequence<kIndex...>) {
  return std::array{MultiplyTiles<kIndex / kPanelVectors + 1, kIndex % kPanelVectors + 1>...};
}

void AddOuterProduct(const IntegerJob& job) {
  for (int64_t column = 0; column < job.columns; column += kLanes) {
    const VI factor = hn::LoadU(di, job.column_factors + column);
    for (int64_t row = 0; row < job.rows; ++row) {
      int32_t* const sum = job.sums + row * kSumsStride + column;
      hn::StoreU(hn::MulAdd(Integers(job.row_factors[row]), factor, hn::LoadU(di, sum)), di, sum);
    }
  }
}

void Multiply(const IntegerJob& job) {
  static constexpr auto kRoutines = TileRoutines(kTileShapes);
  const EvenTiles tiles(job.rows, kTileRows);
  Prefetcher ahead(job.b, job.upcoming, tiles.count * job.steps);
  tiles.Run(kRoutines, job, job.rows, job.columns, ahead);
  if (job.row_factors != nullptr) AddOuterProduct(job);
}

void Fill(IntegerRoutines* routines) {
  *routines = {
      kInterleave, kHasMaskRegisters ? 0 : 4 * kLanes, kSumsStride, CopyRuns, Multiply, SumRow,
      SumColumns};
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);

IntegerRoutines FindIntegerRoutines() {
  IntegerRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(&routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
