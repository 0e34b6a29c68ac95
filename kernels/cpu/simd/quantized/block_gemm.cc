#include "memfit/kernels/cpu/simd/quantized/block_gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/quantized/block_gemm.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
#include "memfit/kernels/cpu/simd/tile-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Without integer dot products a group is summed in 16-bit lanes, each of which takes half of its
// products: 16 * 15 * 127 is below 2^15.
constexpr int64_t kMaxGroupSize = kHasIntegerDotProducts ? 128 : 32;

// A group's scale is at least this, so that its reciprocal is finite.
constexpr float kLeastMagnitude = 0x1p-119f;

// Magnitudes are compared as integers, which puts NaN on top. A group that is not finite gets a
// scale that is not, and so spoils its row's results as it would in float32.
HWY_MAYBE_UNUSED void Round(const RoundJob& given) {
  const RoundJob job = given;  // A copy, which stores cannot change.
  RoundedGroup* group = job.groups;
  for (int64_t first = 0; first < job.depth; first += job.group_size) {
    VI largest = hn::BitCast(di, Splat(kLeastMagnitude)), sum = hn::Zero(di);
    for (int64_t i = first; i < first + job.group_size; i += kLanes)
      largest = hn::Max(largest, hn::BitCast(di, hn::Abs(hn::LoadU(d, job.row + i))));
    const float magnitude = std::bit_cast<float>(hn::ReduceMax(di, largest));
    const V factor = Splat(127 / magnitude);
    for (int64_t i = first; i < first + job.group_size; i += kLanes) {
      const VI rounded = RoundToLowBits(hn::Mul(hn::LoadU(d, job.row + i), factor));
      sum = hn::Add(sum, rounded);
      StoreLowBits(rounded, reinterpret_cast<uint8_t*>(job.elements + i), kLanes);
    }
    *group++ = {magnitude / 127, -job.zero_point * static_cast<int16_t>(hn::ReduceSum(di, sum))};
  }
}

// `weights` are unsigned bytes and `x` signed ones.
HWY_INLINE VI AddProducts(VI sum, VI weights, VI x) {
  const auto a = hn::BitCast(kUnsignedBytes, weights);
  const auto b = hn::BitCast(kSignedBytes, x);
  if constexpr (kHasIntegerDotProducts) return hn::SumOfMulQuadAccumulate(di, a, b, sum);
  return hn::BitCast(di,
                     hn::Add(hn::BitCast(kShorts, sum), hn::SatWidenMulPairwiseAdd(kShorts, a, b)));
}

template <int kBits, int kRows, int kVectors>
struct BlockTile {
  // Adds four rows of B, which are the bits of each byte from `kShift` up.
  template <int kShift>
  HWY_INLINE void AddStep(const std::byte* a, int64_t a_stride, const std::byte* b) {
    VI weights[kVectors];
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      weights[i] = LoadWords(b + i * kLanes * 4);
      if (kBits == 4)
        weights[i] = hn::And(hn::ShiftRight<kShift>(weights[i]), Integers(0x0F0F0F0F));
    }
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const VI x = BroadcastWord(a + row * a_stride);
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        sums[row][i] = AddProducts(sums[row][i], weights[i], x);
        KeepInRegister(sums[row][i]);
      }
    }
  }

  // Adds the sums of one group to `totals`, which has a vector for each of them.
  template <bool kOneZeroPoint>
  HWY_INLINE void AddGroup(const BlockJob& job, const RoundedGroup* groups, int64_t block,
                           float* totals) {
    const int64_t at = block * kMaxPanelColumns, stride = job.group_count;
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const V scale = Splat(groups[row * stride].scale);
      const VI correction = Integers(groups[row * stride].correction);
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        VI sum = sums[row][i];
        if (!kHasIntegerDotProducts)
          sum = hn::WidenMulPairwiseAdd(di, hn::BitCast(kShorts, sum), hn::Set(kShorts, 1));
        V x = hn::ConvertTo(d, kOneZeroPoint ? hn::Add(sum, correction) : sum);
        if (!kOneZeroPoint) {
          const V zero_point =
              hn::Add(hn::LoadU(d, job.zero_points + at + i * kLanes), Splat(job.offset));
          x = hn::MulAdd(zero_point, hn::ConvertTo(d, correction), x);
        }
        float* const total = totals + (row * kVectors + i) * kLanes;
        hn::Store(hn::MulAdd(hn::Mul(x, scale), hn::LoadU(d, job.scales + at + i * kLanes),
                             hn::Load(d, total)),
                  d, total);
      }
    }
  }

  HWY_INLINE void Multiply(const BlockJob& job, int64_t first, float* totals, Prefetcher& ahead) {
    const int64_t a_stride = job.group_count * job.group_size, b_step = job.columns * 4;
    const std::byte *a = job.a + first * a_stride, *b = job.b;
    const RoundedGroup* groups = job.groups + first * job.group_count;
    for (int64_t group = 0, block = 0, left = job.groups_per_block; group < job.group_count;
         ++group, ++groups) {
      MEMFIT_UNROLL for (auto& row : sums) { MEMFIT_UNROLL for (VI& sum : row) sum = hn::Zero(di); }
      const std::byte* const a_end = a + job.group_size;
      do {
        AddStep<0>(a, a_stride, b);
        if constexpr (kBits == 4) AddStep<4>(a + 4, a_stride, b);
        ahead.Step();
        a += 32 / kBits;
        b += b_step;
      } while (a < a_end);
      if (job.zero_points == nullptr) {
        AddGroup<true>(job, groups, block, totals);
      } else {
        AddGroup<false>(job, groups, block, totals);
      }
      if (--left > 0) continue;
      left = job.groups_per_block;
      ++block;
    }
  }

  VI sums[kRows][kVectors];
};

// The integer sums fill the registers, so the float32 totals stay in memory.
template <int kBits, int kRows, int kVectors>
void MultiplyTiles(const BlockJob& given, int64_t first, int64_t end, Prefetcher& shared) {
  const BlockJob job = given;  // A copy, which stores cannot change.
  Prefetcher ahead = shared;
  alignas(64) float buffer[kRows * kVectors * kLanes];
  float* totals = buffer;
  asm("" : "+r"(totals));
  const auto total = [&](int row, int64_t column) {
    return totals + row * kVectors * kLanes + column;
  };
  for (; first < end; first += kRows) {
    for (int row = 0; row < kRows; ++row) {
      ForVectors(kVectors * kLanes, [&](int64_t column, int64_t) MEMFIT_LAMBDA {
        const int64_t count = std::min(kLanes, job.columns - column);
        hn::Store(job.bias != nullptr ? Load(job.bias + column, count) : hn::Zero(d), d,
                  total(row, column));
      });
    }
    BlockTile<kBits, kRows, kVectors>().Multiply(job, first, totals, ahead);
    for (int row = 0; row < kRows; ++row) {
      ForVectors(job.columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
        StoreToSink(hn::Load(d, total(row, column)), job.sink, Splat(job.sink.low),
                    Splat(job.sink.high), first + row, column, count);
      });
    }
  }
  shared = ahead;
}

template <int kBits, size_t... kIndex>
constexpr auto TileRoutines(std::index_sequence<kIndex...>) {
  return std::array{
      MultiplyTiles<kBits, kIndex / kPanelVectors + 1, kIndex % kPanelVectors + 1>...};
}

template <int kBits>
void Multiply(const BlockJob& job) {
  static constexpr auto kRoutines = TileRoutines<kBits>(kTileShapes);
  const EvenTiles tiles(job.rows, kTileRows);
  Prefetcher ahead(job.b, job.upcoming,
                   tiles.count * job.group_count * job.group_size * kBits / 32);
  tiles.Run(kRoutines, job, job.rows, job.columns, ahead);
}

template <int kBits>
BlockRoutines RoutinesFor() {
  if constexpr (kHasIntegerDotProducts || (kBits == 4 && kHasByteProducts)) {
    return {kMaxGroupSize, Round, Multiply<kBits>};
  }
  return {};
}

void Fill(int bits, BlockRoutines* routines) {
  *routines = bits == 4 ? RoutinesFor<4>() : RoutinesFor<8>();
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);

BlockRoutines FindBlockRoutines(int bits) {
  BlockRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(bits, &routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
