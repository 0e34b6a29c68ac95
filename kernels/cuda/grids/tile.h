// Building blocks for the matrix products of gemm.h and attend.h: tiles in shared memory, their
// asynchronous loading by a thread block, and the part of a product that one thread accumulates.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_TILE_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_TILE_H_

#include "memfit/kernels/cuda/grids/lanes.h"

namespace memfit::cuda {

// Starts an asynchronous copy (cp.async) of kCount floats into shared memory. The first `present`
// come from `from`, and the others are zero. On the host it completes at once.
template <int kCount>
MEMFIT_DEVICE void StartCopy(float& to, const float* from, int present) {
#ifdef __CUDACC__
  const auto shared = static_cast<uint32_t>(__cvta_generic_to_shared(&to));
  if constexpr (kCount == kQuad) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(from),
                 "r"(4 * present));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared), "l"(from),
                 "r"(4 * present));
  }
#else
  for (int i = 0; i < kCount; ++i) (&to)[i] = i < present ? from[i] : 0;
#endif
}

// Commits, as one group, the copies that the thread has started since its last group.
MEMFIT_DEVICE void GroupCopies() {
#ifdef __CUDACC__
  asm volatile("cp.async.commit_group;");
#endif
}

// Waits for all of the thread's groups but the latest kPending.
template <int kPending = 0>
MEMFIT_DEVICE void AwaitCopies() {
#ifdef __CUDACC__
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// A matrix in shared memory. Each row is padded by one Quad, to avoid bank conflicts down a column.
template <int kRows, int kColumns>
struct alignas(Quad) Tile {
  MEMFIT_DEVICE float* operator[](int row) { return values[row]; }
  MEMFIT_DEVICE const float* operator[](int row) const { return values[row]; }

  float values[kRows][kColumns + kQuad];
};

// The strides of a batch of matrices in global memory. `batch` gives the offset of each matrix.
struct Matrices {
  MEMFIT_DEVICE int64_t Offset(int64_t row, int64_t column) const {
    return row * row_stride + column * column_stride;
  }

  int64_t row_stride = 0, column_stride = 0;
  View batch;
};

// One thread's share of loading a tile from global into shared memory. Adjacent threads read
// adjacent elements, so that the loads coalesce.
template <int kThreads, int kRows, int kColumns, typename Real = float>
class Fetcher {
 public:
  // Makes a fetcher for the tile whose first element is at `first`.
  static MEMFIT_DEVICE Fetcher At(unsigned thread, const Matrices& from, const Real* first) {
    Fetcher fetcher;
    fetcher.quads_ = !kConverts && from.column_stride == 1 && from.row_stride % kQuad == 0 &&
                     IsAlignedFor<Quad>(first);
    const Point start = fetcher.quads_ ? FirstQuad(thread) : FirstElement(thread, from);
    fetcher.source_ = first + from.Offset(start.row, start.column);
    return fetcher;
  }

  // Moves on to another tile. `elements` must amount to a whole number of tiles.
  MEMFIT_DEVICE void Advance(int64_t elements) { source_ += elements; }

  // Starts loading the tile. The matrix has `rows` and `columns` left from the tile's first
  // element, and the tile gets zeros beyond them.
  MEMFIT_DEVICE void Start(unsigned thread, const Matrices& from, int rows, int columns,
                           Tile<kRows, kColumns>& tile) const {
    if constexpr (!kConverts) {
      if (quads_) [[likely]]
        return StartQuads(thread, from, rows, columns, tile);
    }
    Point at = FirstElement(thread, from);
    const Point step = ByColumns(from) ? Point{0, kThreads / kRows} : Point{kThreads / kColumns, 0};
    const Real* source = source_;
    const auto take = [&](int /*turn*/) {
      const bool present = at.row < rows && at.column < columns;
      if constexpr (kConverts) {
        tile[at.row][at.column] = present ? static_cast<float>(*source) : 0;
      } else {
        StartCopy<1>(tile[at.row][at.column], source, present);
      }
      at = {at.row + step.row, at.column + step.column};
      source += from.Offset(step.row, step.column);
    };
    // If this loop were unrolled further, its addresses would push the accumulators out of the
    // registers.
    constexpr int kAtOnce = kConverts ? 8 : 4;
    MEMFIT_NO_UNROLL
    for (int i = 0; i < kRows * kColumns / kThreads; i += kAtOnce) Unrolled<kAtOnce>(take);
  }

 private:
  static constexpr bool kConverts = !std::is_same_v<Real, float>;
  static constexpr int kAcross = kColumns / kQuad;

  struct Point {
    int row, column;
  };

  static MEMFIT_DEVICE bool ByColumns(const Matrices& from) {
    return from.row_stride == 1 && from.column_stride != 1;
  }
  static MEMFIT_DEVICE Point FirstQuad(unsigned thread) {
    return {int(thread / kAcross), int(thread % kAcross * kQuad)};
  }
  static MEMFIT_DEVICE Point FirstElement(unsigned thread, const Matrices& from) {
    return ByColumns(from) ? Point{int(thread % kRows), int(thread / kRows)}
                           : Point{int(thread / kColumns), int(thread % kColumns)};
  }

  MEMFIT_DEVICE void StartQuads(unsigned thread, const Matrices& from, int rows, int columns,
                                Tile<kRows, kColumns>& tile) const {
    constexpr int kDown = kThreads / kAcross;
    const Point at = FirstQuad(thread);
    const auto start = [&](auto present) {
      const float* source = source_;
      Unrolled<kRows / kDown>([&](int i) {
        const int row = at.row + i * kDown;
        StartCopy<kQuad>(tile[row][at.column], source, present(row));
        source += kDown * from.row_stride;
      });
    };
    if (rows >= kRows && columns >= kColumns) return start([](int /*row*/) { return kQuad; });
    start([&](int row) {
      return row < rows && at.column < columns ? AtMost(kQuad, columns - at.column) : 0;
    });
  }

  const Real* source_;
  bool quads_;
};

// A register tile: the accumulators of one of kDown by kAcross threads. It covers every kDown-th
// row of the result, and in those every kAcross-th Quad. Shared memory serves a warp's Quads twice
// as fast if threads one apart, or else two apart, read the same address. So threads one apart
// share their columns, and threads two apart share their rows.
template <int kDown, int kAcross, int kRows, int kColumns>
struct RegisterTile {
  static constexpr int kHeight = kRows / kDown, kQuads = kColumns / kQuad / kAcross;

  static MEMFIT_DEVICE int RowOf(unsigned thread, int i) {
    return (thread / (2 * kAcross) * 2 + thread % 2) % kDown + i * kDown;
  }
  static MEMFIT_DEVICE int PlaceInRow(unsigned thread) { return thread / 2 % kAcross; }
  static MEMFIT_DEVICE int ColumnOf(unsigned thread, int j) {
    return (PlaceInRow(thread) + j * kAcross) * kQuad;
  }

  // Adds the terms k to k + 3 of the product.
  template <int kInner>
  MEMFIT_DEVICE void AddProduct(int thread, const Tile<kRows, kInner>& left,
                                const Tile<kInner, kColumns>& right, int k) {
    Quad factors[kHeight];
    Unrolled<kHeight>([&](int i) { factors[i] = QuadAt(left[RowOf(thread, i)][k]); });
    Unrolled<kQuad>([&](int term) {
      Unrolled<kQuads>([&](int j) {
        const Quad others = QuadAt(right[k + term][ColumnOf(thread, j)]);
        Unrolled<kHeight>([&](int i) {
          Unrolled<kQuad>([&](int lane) { sums[i][j][lane] += factors[i][term] * others[lane]; });
        });
      });
    });
  }

  Quad sums[kHeight][kQuads];
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_TILE_H_
