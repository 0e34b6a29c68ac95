#include "memfit/kernels/cpu/simd/quantized/dequantize.h"

#include <algorithm>
#include <array>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/quantized/dequantize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
#include "memfit/kernels/cpu/simd/tile-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// The value of the `index`-th weight in each word.
template <int kBits>
HWY_INLINE V Dequantized(VI word, int index, V zero_point, V scale) {
  const VI weight =
      hn::And(hn::ShiftRightSame(word, index % 4 * 8 + index / 4 * 4), Integers((1 << kBits) - 1));
  return hn::Mul(hn::Sub(hn::ConvertTo(d, weight), zero_point), scale);
}

template <int kBits>
void DequantizeRows(const DequantizeJob& given) {
  constexpr int64_t kPerWord = 32 / kBits;
  const DequantizeJob job = given;  // A copy, which stores cannot change.
  const int64_t end = job.first_row + job.rows;
  ForVectors(job.columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
    const V zero_point = hn::Add(Load(job.zero_points + column, count), Splat(job.offset));
    const V scale = Load(job.scales + column, count);
    for (int64_t first = job.first_row / kPerWord * kPerWord; first < end; first += kPerWord) {
      const VI word = LoadWords(job.words + (first / kPerWord * job.words_stride + column) * 4);
      const auto write = [&](int i) MEMFIT_LAMBDA {
        Store(Dequantized<kBits>(word, i, zero_point, scale),
              job.to + (first + i - job.first_row) * job.to_stride + column, count);
      };
      if (first >= job.first_row && first + kPerWord <= end) {
        MEMFIT_UNROLL for (int i = 0; i < kPerWord; ++i) write(i);
        continue;
      }
      for (int i = 0; i < kPerWord; ++i) {
        if (first + i >= job.first_row && first + i < end) write(i);
      }
    }
  });
}

void Dequantize(const DequantizeJob& job) {
  job.bits == 4 ? DequantizeRows<4>(job) : DequantizeRows<8>(job);
}

DequantizeRoutine Find() { return Dequantize; }

template <DType kType, int kRows, int kVectors>
struct FewRowsTile : Tile<kRows, kVectors> {
  static constexpr int kBits = kType == DType::kUint4 ? 4 : kType == DType::kUint8 ? 8 : 16;

  template <typename Weights>
  HWY_INLINE void AddRow(int64_t k, const Weights& weights) {
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      const V b = weights(i);
      MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
        this->sums[row][i] = hn::MulAdd(Splat(a[row][k]), b, this->sums[row][i]);
      }
    }
  }

  HWY_INLINE void AddIntegers(const NarrowRows& b, int64_t columns, Prefetcher& ahead) {
    const std::byte* next = b.data;
    for (int64_t k = 0, at = 0, end = b.first_block_size; k < b.rows;
         at += kMaxPanelColumns, end += b.block_size) {
      V zero_points[kVectors], scales[kVectors];
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        const int64_t count = i + 1 < kVectors ? kLanes : columns - i * kLanes;
        zero_points[i] = hn::Add(Load(b.zero_points + at + i * kLanes, count), Splat(b.offset));
        scales[i] = Load(b.scales + at + i * kLanes, count);
      }
      for (; k < std::min(end, b.rows); k += 32 / kBits, next += columns * 4) {
        VI words[kVectors];
        MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
          words[i] = LoadWords(next + i * kLanes * 4);
          ahead.Step();
        }
        MEMFIT_UNROLL for (int index = 0; index < 32 / kBits; ++index) {
          AddRow(k + index, [&](int i) MEMFIT_LAMBDA {
            return Dequantized<kBits>(words[i], index, zero_points[i], scales[i]);
          });
        }
      }
    }
  }

  HWY_INLINE void AddHalves(const NarrowRows& b, int64_t columns, Prefetcher& ahead) {
    const auto* next = reinterpret_cast<const uint16_t*>(b.data);
    for (int64_t k = 0; k < b.rows; ++k, next += columns) {
      AddRow(k, [&](int i) MEMFIT_LAMBDA {
        if (i % 2 == 0) ahead.Step();
        return LoadHalves<kType>(next + i * kLanes, kLanes);
      });
    }
  }

  static void Multiply(const GemmJob& job, const NarrowRows& given) {
    const NarrowRows b = given;  // A copy, which stores cannot change.
    FewRowsTile tile;
    for (int row = 0; row < kRows; ++row)
      tile.a[row] = job.a + job.rows[row].offset + job.segments[0].offset;
    tile.WithInitial(job, 0, [](V& sum, int, V initial) MEMFIT_LAMBDA { sum = initial; });
    if constexpr (kBits == 16) {
      Prefetcher ahead(b.data, job.upcoming, b.rows * ((kVectors + 1) / 2));
      tile.AddHalves(b, job.columns, ahead);
    } else {
      Prefetcher ahead(b.data, job.upcoming, b.rows * kBits / 32 * kVectors);
      tile.AddIntegers(b, job.columns, ahead);
    }
    tile.Finish(job, 0);
  }

  const float* a[kRows];
};

template <DType kType, size_t... kIndex>
constexpr auto TileRoutines(std::index_sequence<kIndex...>) {
  return std::array{
      FewRowsTile<kType, kIndex / kPanelVectors + 1, kIndex % kPanelVectors + 1>::Multiply...};
}

template <DType kType>
void MultiplyFewRows(const GemmJob& job, const NarrowRows& b) {
  static constexpr auto kRoutines =
      TileRoutines<kType>(std::make_index_sequence<kFewRows * kPanelVectors>());
  kRoutines[(job.rows.size() - 1) * kPanelVectors + (job.columns - 1) / kLanes](job, b);
}

// Packing has made the integers unsigned.
FewRowsRoutine FindFewRows(DType weights) {
  if constexpr (kHasFloat16Conversions) {
    if (weights == DType::kFloat16) return MultiplyFewRows<DType::kFloat16>;
  }
  if (weights == DType::kBFloat16) return MultiplyFewRows<DType::kBFloat16>;
  if (IsFloat(weights)) return nullptr;
  return BitWidth(weights) == 4 ? MultiplyFewRows<DType::kUint4> : MultiplyFewRows<DType::kUint8>;
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);
HWY_EXPORT(FindFewRows);

DequantizeRoutine FindDequantizeRoutine() { return HWY_DYNAMIC_DISPATCH(Find)(); }

FewRowsRoutine FindFewRowsRoutine(DType weights) {
  return HWY_DYNAMIC_DISPATCH(FindFewRows)(weights);
}

}  // namespace memfit::cpu
#endif
