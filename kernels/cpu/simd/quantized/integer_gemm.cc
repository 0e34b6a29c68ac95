#include "memfit/kernels/cpu/simd/quantized/integer_gemm.h"

#include <algorithm>
#include <array>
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

constexpr int64_t kSumsStride = kPanelVectors * kLanes;
constexpr int64_t kByteLanes = 4 * kLanes;
constexpr auto kBytes = kUnsignedBytes;

HWY_INLINE VI AddExactProducts(VI sum, VI a, VI b) {
  return hn::SumOfMulQuadAccumulate(di, hn::BitCast(kBytes, a), hn::BitCast(kSignedBytes, b), sum);
}

HWY_INLINE VI AddShortProducts(VI sum, VI a, VI b) {
  return hn::Add(sum,
                 hn::WidenMulPairwiseAdd(di, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b)));
}

// For a row of A that has not been split.
HWY_INLINE VI AddByteProducts(VI sum, VI a, VI b) {
  if constexpr (kHasIntegerDotProducts) return AddExactProducts(sum, a, b);
  const auto pairs =
      hn::SatWidenMulPairwiseAdd(kShorts, hn::BitCast(kBytes, a), hn::BitCast(kSignedBytes, b));
  return AddShortProducts(sum, hn::BitCast(di, pairs), Integers(0x00010001));
}

void CopyRuns(const RunCopy& given) {
  const RunCopy job = given;  // A copy, which stores cannot change.
  const int64_t last = (job.count - 1) / kByteLanes * kByteLanes, rest = job.count - last;
  const auto flip = hn::Set(kBytes, job.flip);
  const auto copy = [&](const auto& load, const auto& load_rest) MEMFIT_LAMBDA {
    for (int64_t row = 0; row < job.rows; ++row) {
      auto* const to = reinterpret_cast<uint8_t*>(job.to + row * job.to_stride);
      const int64_t start = row * job.from_stride;
      for (int64_t i = 0; i < last; i += kByteLanes) hn::StoreU(load(start + i), kBytes, to + i);
      if (kHasMaskRegisters) {
        hn::BlendedStore(load_rest(start + last), hn::FirstN(kBytes, rest), kBytes, to + last);
      } else {
        hn::StoreU(load_rest(start + last), kBytes, to + last);
      }
    }
  };
  if (job.from == nullptr) {
    const auto fill = [&](int64_t) MEMFIT_LAMBDA { return hn::Set(kBytes, job.fill); };
    return copy(fill, fill);
  }
  const auto* const from = reinterpret_cast<const uint8_t*>(job.from);
  const auto load = [&](int64_t at)
                        MEMFIT_LAMBDA { return hn::Xor(hn::LoadU(kBytes, from + at), flip); };
  copy(load, [&](int64_t at) MEMFIT_LAMBDA {
    if (kHasMaskRegisters)
      return hn::Xor(hn::MaskedLoad(hn::FirstN(kBytes, rest), kBytes, from + at), flip);
    if (HWY_LIKELY(job.end - job.from - at >= kByteLanes)) return load(at);
    return hn::Xor(hn::LoadN(kBytes, from + at, rest), flip);
  });
}

// Calls `visit` with each vector of a packed row, and zeros after its `depth` elements.
template <typename Visit>
HWY_INLINE void ForRowVectors(const std::byte* a, int64_t depth, const Visit& visit) {
  const auto* const row = reinterpret_cast<const uint8_t*>(a);
  int64_t i = 0;
  for (; i + kByteLanes <= depth; i += kByteLanes) visit(hn::LoadU(kBytes, row + i));
  if (i < depth) visit(hn::MaskedLoad(hn::FirstN(kBytes, depth - i), kBytes, row + i));
}

int32_t SumRow(const std::byte* a, int64_t depth) {
  VI sum = hn::Zero(di);
  ForRowVectors(a, depth,
                [&](auto x) MEMFIT_LAMBDA { sum = hn::Add(sum, hn::BitCast(di, hn::SumsOf8(x))); });
  return hn::ReduceSum(di, sum);
}

void SumColumns(const std::byte* b, int64_t steps, int64_t columns, int32_t* sums) {
  ForVectors(columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
    VI sum = hn::Zero(di);
    for (int64_t step = 0; step < steps; ++step) {
      sum =
          AddExactProducts(sum, Integers(0x01010101), LoadWords(b + (step * columns + column) * 4));
    }
    hn::StoreN(sum, di, sums + column, count);
  });
}

// The rows of one tile are split together.
HWY_MAYBE_UNUSED void SplitRows(std::byte* a, int64_t stride, int64_t rows, int64_t depth,
                                int largest_pair, bool* split) {
  const EvenTiles tiles(rows, kTileRows);
  const int limit = std::min(INT16_MAX / std::max(largest_pair, 1), 255);
  for (int64_t first = 0, end = 0; first < rows; first = end) {
    end = first + tiles.height + (first < tiles.taller);
    auto largest = hn::Zero(kBytes);
    for (int64_t row = first; limit < 255 && row < end; ++row) {
      ForRowVectors(a + row * stride, depth,
                    [&](auto x) MEMFIT_LAMBDA { largest = hn::Max(largest, x); });
    }
    const bool splits =
        !kHasByteProducts || !hn::AllFalse(kBytes, hn::Gt(largest, hn::Set(kBytes, limit)));
    std::fill(split + first, split + end, splits);
    for (int64_t row = first; splits && row < end; ++row) {
      auto* const even = reinterpret_cast<int32_t*>(a + row * stride);
      for (int64_t i = 0; 4 * i < depth; i += kLanes) {
        const VI x = hn::LoadU(di, even + i), mask = Integers(0x00FF00FF);
        hn::StoreU(hn::And(x, mask), di, even + i);
        hn::StoreU(hn::And(hn::ShiftRight<8>(x), mask), di, even + stride / 8 + i);
      }
    }
  }
}

template <int kRows, int kVectors>
struct IntegerTile {
  // Adds the products of one word of each row of A and `select` of one step of B.
  template <auto kAdd, typename Select>
  HWY_INLINE void AddStep(const std::byte* a, int64_t a_stride, const std::byte* b,
                          const Select& select) {
    VI weights[kVectors];
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      weights[i] = hn::BitCast(di, select(hn::BitCast(kShorts, LoadWords(b + i * kByteLanes))));
    }
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const VI x = BroadcastWord(a + row * a_stride);
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        sums[row][i] = kAdd(sums[row][i], x, weights[i]);
        KeepInRegister(sums[row][i]);
      }
    }
  }

  template <auto kAdd, typename Select>
  HWY_INLINE void AddSteps(const IntegerJob& job, const std::byte* a, Prefetcher& ahead,
                           const Select& select) {
    const int64_t a_stride = job.a_stride, b_step = job.columns * 4;
    const std::byte* b = job.b;
    for (const std::byte* const end = a + 4 * job.steps; a < end; a += 4, b += b_step) {
      AddStep<kAdd>(a, a_stride, b, select);
      if constexpr (kVectors > 1) ahead.Step();
    }
  }

  HWY_INLINE void Multiply(const IntegerJob& job, int64_t first, Prefetcher& ahead) {
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      const VI term = hn::LoadU(di, job.column_terms + i * kLanes);
      MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) sums[row][i] = term;
    }
    const std::byte* const a = job.a + first * job.a_stride;
    if (kHasIntegerDotProducts || (kHasByteProducts && !job.split[first])) {
      AddSteps<AddByteProducts>(job, a, ahead, [](auto x) MEMFIT_LAMBDA { return x; });
    } else {
      AddSteps<AddShortProducts>(job, a, ahead, [](auto x) MEMFIT_LAMBDA {
        return hn::ShiftRight<8>(hn::ShiftLeft<8>(x));
      });
      AddSteps<AddShortProducts>(job, a + job.a_stride / 2, ahead,
                                 [](auto x) MEMFIT_LAMBDA { return hn::ShiftRight<8>(x); });
    }
    int32_t* const out = job.sums + first * kSumsStride;
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        hn::StoreU(sums[row][i], di, out + row * kSumsStride + i * kLanes);
      }
    }
  }

  VI sums[kRows][kVectors];
};

template <int kRows, int kVectors>
void MultiplyTiles(const IntegerJob& job, int64_t first, int64_t end, Prefetcher& shared) {
  Prefetcher ahead = shared;
  for (; first < end; first += kRows) IntegerTile<kRows, kVectors>().Multiply(job, first, ahead);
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

int FindLargestPair(const std::byte* b, int64_t size) {
  const auto ones = hn::Set(kBytes, 1);
  auto largest = hn::Zero(kShorts);
  for (int64_t i = 0; i < size; i += kByteLanes) {
    const auto x = hn::LoadN(kSignedBytes, reinterpret_cast<const int8_t*>(b) + i, size - i);
    const auto zero = hn::Zero(kSignedBytes);
    const auto positive = hn::SatWidenMulPairwiseAdd(kShorts, ones, hn::Max(x, zero));
    const auto negative = hn::SatWidenMulPairwiseAdd(kShorts, ones, hn::Min(x, zero));
    largest = hn::Max(largest, hn::Max(positive, hn::Neg(negative)));
  }
  return hn::ReduceMax(kShorts, largest);
}

void Fill(IntegerRoutines* routines) {
  *routines = {.slack = kHasIntegerDotProducts ? 0 : kByteLanes,
               .sums_stride = kSumsStride,
               .copy_runs = CopyRuns,
               .multiply = Multiply,
               .sum_row = SumRow,
               .sum_columns = SumColumns,
               .split_rows = kHasIntegerDotProducts ? nullptr : SplitRows};
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);
HWY_EXPORT(FindLargestPair);

int LargestPair(std::span<const std::byte> b) {
  return HWY_DYNAMIC_DISPATCH(FindLargestPair)(b.data(), std::ssize(b));
}

IntegerRoutines FindIntegerRoutines() {
  IntegerRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(&routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
