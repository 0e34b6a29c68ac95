// The CUDA kernel (see grid.h) for float32 matrix products, and for convolutions as implicit GEMMs,
// whose right operand is gathered as it is read. It serves problems that are too small to fill a
// GPU with the tiles of cuBLASLt or cuDNN. The inner dimension is divided between the threads of a
// block (sliced-K) and between blocks (split-K). The fused element-wise epilogue, a Formula, runs
// in the launch that completes the sums. ../tiled_gemm.cc picks the tile size and the splits.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_GEMM_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_GEMM_H_

#include "memfit/kernels/cuda/grids/direct.h"
#include "memfit/kernels/cuda/grids/tile.h"

namespace memfit::cuda {

// Addresses an image as its im2col matrix, without building that. The matrix has a row for each
// filter tap of each channel, and a column for each position of a two-dimensional window. Every
// offset in the image must fit an int.
struct Im2Col {
  static constexpr int kMaxTaps = 31;  // The limit on the sum of the two axes' taps.

  // A row or a column of the matrix. An element's offset is the sum of its row's and its column's,
  // and the element is zero if their `taps` have a bit in common. Each tap of each axis has a bit:
  // a row sets those of its own two taps, and a column those of the taps that fall in the padding.
  // The last bit is set by all columns, and by the rows that are past the end.
  struct alignas(8) Line {
    int offset;
    uint32_t taps;
  };
  static constexpr uint32_t kPastTheEnd = 1u << kMaxTaps;

  MEMFIT_DEVICE Line Row(int row) const {
    const int x = taps[1].DivMod(row), y = taps[0].DivMod(row);
    return {row * channel_stride + y * axes[0].dilation * static_cast<int>(axes[0].input_stride) +
                x * axes[1].dilation * static_cast<int>(axes[1].input_stride),
            1u << y | 1u << (axes[0].taps + x)};
  }

  MEMFIT_DEVICE Line Column(int column) const {
    const int x = axes[1].outputs.DivMod(column);
    Line line{0, kPastTheEnd};
    Unrolled<2>([&](int i) {
      const Window::Axis& axis = axes[i];
      const int start = (i == 0 ? column : x) * axis.stride - axis.before;
      line.offset += start * axis.input_stride;
      MEMFIT_NO_UNROLL
      for (int tap = 0; tap < axis.taps; ++tap) {
        const int meets = start + tap * axis.dilation;
        if (meets < 0 || meets >= axis.inputs) line.taps |= 1u << (i * axes[0].taps + tap);
      }
    });
    return line;
  }

  int channel_stride = 0;
  Divisor taps[2];
  Window::Axis axes[2];
};

// The parameters of Tiled, which are the same for every tile size. The formula's positions run over
// the splits, the batches, the rows and the columns, outermost first. Addresses: the left and right
// operands, then the formula's.
struct TiledProduct {
  static constexpr int kAddresses = 2 + Formula::kAddresses;
  static constexpr int kDepth = 32;  // The extent of a fetched tile along the inner dimension.

  int64_t blocks = 0;
  int64_t rows = 0, columns = 0, inner = 0;
  int64_t terms = 0;         // The inner extent of each split but the last. A multiple of kDepth.
  int64_t split_stride = 0;  // From one split to the next, in the formula's positions.
  Divisor row_tiles, column_tiles, batches;
  // Whether the right operand is `image`. If so, only the `batch` of `right` is set.
  bool uses_im2col = false;
  Im2Col image;
  Matrices left, right;
  Formula formula;
};

template <int kRows, int kColumns>
struct Tiled : TiledProduct {
  static constexpr int kThreads = 256;
  static constexpr int kResident = kRows > 32 ? 1 : kColumns > 32 ? 2 : 3;
  // A slice is 8 by 8 threads that sum their own share of the terms of each fetched tile.
  static constexpr int kSlices = 4;
  static constexpr int kStages = 4;  // The depth of the pipeline of fetches.

  using Sums = RegisterTile<8, 8, kRows, kColumns>;
  struct Stage {
    Tile<kRows, kDepth> left;
    Tile<kDepth, kColumns> right;
  };
  struct Shared {
    union {
      Stage stages[kStages];
      Tile<kRows, kColumns> slices[kSlices];
    };
    Im2Col::Line rows[kStages][kDepth];
  };
  struct ThreadState {
    Sums accumulator;
    Fetcher<kThreads, kRows, kDepth> left;
    Fetcher<kThreads, kDepth, kColumns> right;
    const float* image;  // With im2col: the start of the thread's column.
    uint32_t pads;       // With im2col: that column's taps that fall in the padding.
  };

  // The tile of the result, and the range of the inner dimension, that one block computes.
  struct Part {
    int64_t position;
    const float *left, *right;
    int64_t column, first_term;
    int rows, columns, terms;
  };

  template <typename Block>
  MEMFIT_DEVICE void operator()(Addresses at, Block& block) const {
    Shared& shared = block.shared;
    const Part part = PartOf(at, block.index);
    block.Each([&](int thread, ThreadState& state) {
      state.accumulator = {};
      state.left = state.left.At(thread, left, part.left);
      state.right = state.right.At(thread, right, part.right);
      if (!uses_im2col) return;
      const int column = thread % kColumns;
      const Im2Col::Line line = column < part.columns ? image.Column(part.column + column)
                                                      : Im2Col::Line{0, ~uint32_t{0}};
      state.image = part.right + line.offset;
      state.pads = line.taps;
      if (thread < kDepth) CacheIm2ColRow(shared, part, thread);
    });
    // The first kStages - 1 iterations only fill the pipeline.
    MEMFIT_NO_UNROLL
    for (int fetched = 0; fetched < part.terms + (kStages - 1) * kDepth; fetched += kDepth) {
      block.Each([&](int thread, ThreadState& state) {
        if (fetched < part.terms) FetchStage(thread, shared, state, part, fetched);
        GroupCopies();
        if (uses_im2col && thread < kDepth) CacheIm2ColRow(shared, part, fetched + kDepth + thread);
        if (const int ready = fetched - (kStages - 1) * kDepth; ready >= 0) {
          const Stage& stage = shared.stages[StageOf(ready)];
          constexpr int kTerms = kDepth / kSlices;
          Unrolled<kTerms / kQuad>([&](int i) {
            state.accumulator.AddProduct(thread, stage.left, stage.right,
                                         SliceOf(thread) * kTerms + i * kQuad);
          });
        }
        if (fetched >= (kStages - 2) * kDepth) AwaitCopies<kStages - 2>();
      });
    }
    RunEpilogue(at, block, part);
  }

  static MEMFIT_DEVICE int StageOf(unsigned term) { return term / kDepth % kStages; }
  static MEMFIT_DEVICE int SliceOf(unsigned thread) { return thread / (kThreads / kSlices); }

  MEMFIT_DEVICE Part PartOf(Addresses at, int64_t index) const {
    const int64_t row = row_tiles.DivMod(index) * kRows;
    const int64_t column = column_tiles.DivMod(index) * kColumns;
    const int64_t batch = batches.DivMod(index), term = index * terms;
    return {index * split_stride + (batch * rows + row) * columns + column,
            &ElementAt<float>(at[0], left.batch(batch) + left.Offset(row, term)),
            &ElementAt<float>(at[1], right.batch(batch) + right.Offset(term, column)),
            column,
            term,
            AtMost(kRows, rows - row),
            AtMost(kColumns, columns - column),
            AtMost(terms, inner - term)};
  }

  MEMFIT_DEVICE void CacheIm2ColRow(Shared& shared, const Part& part, int term) const {
    shared.rows[StageOf(term)][term % kDepth] = term < part.terms
                                                    ? image.Row(part.first_term + term)
                                                    : Im2Col::Line{0, Im2Col::kPastTheEnd};
  }

  MEMFIT_DEVICE void FetchStage(unsigned thread, Shared& shared, ThreadState& state,
                                const Part& part, int term) const {
    Stage& stage = shared.stages[StageOf(term)];
    state.left.Start(thread, left, part.rows, part.terms - term, stage.left);
    state.left.Advance(kDepth * left.column_stride);
    if (!uses_im2col) {
      state.right.Start(thread, right, part.terms - term, part.columns, stage.right);
      return state.right.Advance(kDepth * right.row_stride);
    }
    constexpr int kTurns = kDepth * kColumns / kThreads;
    const int first = thread / kColumns * kTurns;
    Im2Col::Line lines[kTurns];
    Unrolled<kTurns>([&](int i) { lines[i] = shared.rows[StageOf(term)][first + i]; });
    Unrolled<kTurns>([&](int i) {
      StartCopy<1>(stage.right[first + i][thread % kColumns], state.image + lines[i].offset,
                   (lines[i].taps & state.pads) == 0);
    });
  }

  // Adds up the slices, always in the same order, and hands the sums to the formula.
  template <typename Block>
  MEMFIT_DEVICE void RunEpilogue(Addresses at, Block& block, const Part& part) const {
    auto& slices = block.shared.slices;
    block.Each([&](int thread, const ThreadState& state) {
      Unrolled<Sums::kHeight>([&](int i) {
        Unrolled<Sums::kQuads>([&](int j) {
          QuadAt(slices[SliceOf(thread)][Sums::RowOf(thread, i)][Sums::ColumnOf(thread, j)]) =
              state.accumulator.sums[i][j];
        });
      });
    });
    block.Each([&](unsigned thread, const ThreadState& /*state*/) {
      constexpr int kAcross = kColumns / kQuad;
      const int column = thread % kAcross * kQuad;
      if (column >= part.columns) return;
      MEMFIT_NO_UNROLL
      for (int row = thread / kAcross; row < part.rows; row += kThreads / kAcross) {
        Quad sum = {};
        Unrolled<kSlices>([&](int slice) { AddTo(sum, QuadAt(slices[slice][row][column])); });
        formula.Finish(at + 2, part.position + row * columns + column,
                       AtMost(kQuad, part.columns - column), sum);
      }
    });
  }
};

// The second launch of a split-K product: adds up the splits and applies the formula. Addresses:
// the splits, then the formula's.
struct AddSplits {
  static constexpr int kAddresses = 1 + Formula::kAddresses;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t quad) const {
    const int64_t position = quad * kQuad;
    constexpr int kAtOnce = 8;
    Quad sum = {};
    MEMFIT_NO_UNROLL
    for (int first = 0; first < splits; first += kAtOnce) {
      Quad terms[kAtOnce] = {};
      Unrolled<kAtOnce>([&](int i) {
        if (first + i < splits) terms[i] = ElementAt<Quad>(at[0], (first + i) * count + quad);
      });
      Unrolled<kAtOnce>([&](int i) { AddTo(sum, terms[i]); });
    }
    formula.Finish(at + 1, position, AtMost(kQuad, elements - position), sum);
  }

  int64_t count = 0;  // The number of Quads in one split.
  int64_t elements = 0;
  int splits = 0;
  Formula formula;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_GEMM_H_
