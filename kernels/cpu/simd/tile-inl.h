// The register tile of accumulators and the prefetcher, which the GEMM
// microkernels share. Highway includes this file once for each instruction set.
#if defined(MEMFIT_KERNELS_CPU_SIMD_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_SIMD_TILE_INL_H_
#undef MEMFIT_KERNELS_CPU_SIMD_TILE_INL_H_
#else
#define MEMFIT_KERNELS_CPU_SIMD_TILE_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {

// A tile's kTileRows x kPanelVectors accumulators and one row of B must fit in the registers.
constexpr int kPanelVectors = MEMFIT_VECTOR_REGISTERS >= 32 ? 4 : 2;

// Numbers the shapes of tiles, as (rows - 1) * kPanelVectors + vectors - 1.
constexpr auto kTileShapes = std::make_index_sequence<kTileRows * kPanelVectors>();

constexpr int64_t kLineBytes = 64;
alignas(kLineBytes) constexpr float kZeros[kMaxSegmentDepth] = {};

// Prefetches a job's `upcoming` memory gradually, a little with each row of B.
class Prefetcher {
 public:
  // Step will be called `steps` times. Without upcoming memory, it prefetches the cached `current`.
  Prefetcher(const void* current, std::span<const std::byte> upcoming, uint32_t steps)
      : address_(reinterpret_cast<uintptr_t>(upcoming.empty() ? current : upcoming.data())) {
    if (upcoming.empty()) return;
    step_ =
        std::min<uint32_t>(static_cast<uint32_t>(upcoming.size()) / (steps + 1) + 1, kLineBytes);
  }

  Prefetcher(const GemmJob& job, uint32_t tiles)
      : Prefetcher(job.b, job.upcoming, job.upcoming.empty() ? 0 : tiles * DepthOf(job)) {}

  HWY_INLINE void Step() {
    __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);  // NOLINT(*-int-to-ptr)
    address_ += step_;
  }

  // The same as `count` steps, with one prefetch for each line.
  HWY_INLINE void Steps(int64_t count) {
    const uintptr_t end = address_ + count * step_;
    for (; address_ < end; address_ += kLineBytes)
      __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);  // NOLINT(*-int-to-ptr)
    address_ = end;
  }

 private:
  static uint32_t DepthOf(const GemmJob& job) {
    uint32_t depth = 0;
    for (const Segment& segment : job.segments) depth += segment.depth;
    return depth;
  }

  uintptr_t address_, step_ = 0;
};

// Splits rows into the fewest tiles of at most `most` rows. Their heights differ by at most one,
// since a tile of few rows has too few accumulators to hide the latency of a multiply-add.
struct EvenTiles {
  EvenTiles(uint32_t rows, uint32_t most)
      : count((rows + most - 1) / most),
        height(rows / count),
        taller(rows % count * (height + 1)) {}

  // Calls the routines for the tiles' shapes, which are in the order of kTileShapes.
  template <typename Routines, typename Job>
  HWY_INLINE void Run(const Routines& routines, const Job& job, int64_t rows, int64_t columns,
                      Prefetcher& ahead) const {
    const int64_t last_vector = (columns - 1) / kLanes;
    if (taller > 0) routines[height * kPanelVectors + last_vector](job, 0, taller, ahead);
    routines[(height - 1) * kPanelVectors + last_vector](job, taller, rows, ahead);
  }

  uint32_t count, height;
  uint32_t taller;  // The number of leading rows that are in tiles of `height` + 1.
};

template <int kRows, int kVectors>
struct Tile {
  // Calls `body(sum, row, column, count)` for each vector.
  template <typename Body>
  HWY_INLINE void ForEach(int64_t columns, const Body& body) {
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        body(sums[row][i], row, i * kLanes, i + 1 < kVectors ? kLanes : columns - i * kLanes);
      }
    }
  }

  // Calls `body(sum, row, value)` with each vector's initial value.
  template <typename Body>
  HWY_INLINE void WithInitial(const GemmJob& job, int64_t first, const Body& body) {
    const Rows initial = job.initial.data != nullptr ? job.initial : Rows{kZeros};
    const float* const from = initial.data + first * initial.stride;
    ForEach(job.columns, [&](V& sum, int row, int64_t column, int64_t count) MEMFIT_LAMBDA {
      body(sum, row, Load(from + row * initial.stride + column, count));
    });
  }

  // Adds one row of B, times `a(row)` for each row.
  template <typename Element>
  HWY_INLINE void Accumulate(const Element& a, const float* b) {
    V weights[kVectors];
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) weights[i] = hn::LoadU(d, b + i * kLanes);
    MEMFIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const V x = Splat(a(row));
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        sums[row][i] = hn::MulAdd(x, weights[i], sums[row][i]);
      }
    }
  }

  HWY_INLINE void Finish(const GemmJob& job, int64_t first) {
    const Sink sink = job.sink;
    if (sink.addend.data != nullptr) {
      const float* const addend = sink.addend.data + first * sink.addend.stride;
      ForEach(job.columns, [&](V& sum, int row, int64_t column, int64_t count) MEMFIT_LAMBDA {
        sum = hn::Add(sum, Load(addend + row * sink.addend.stride + column, count));
      });
    }
    float* const out = sink.data + first * sink.stride;
    ForEach(job.columns, [&](V& sum, int row, int64_t column, int64_t count) MEMFIT_LAMBDA {
      Store(Clip(sum, Splat(sink.low), Splat(sink.high)), out + row * sink.stride + column, count);
    });
  }

  V sums[kRows][kVectors];
};

}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MEMFIT_KERNELS_CPU_SIMD_TILE_INL_H_
