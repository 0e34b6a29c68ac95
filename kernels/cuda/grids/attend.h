// The attention kernel (see grid.h), after Dao et al., "FlashAttention" (2022). It never stores the
// matrix of scores. A thread block takes some queries through the keys, one tile at a time, and an
// online softmax rescales the partial sums whenever a larger score turns up. It multiplies in
// float32, without the tensor cores.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_ATTEND_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_ATTEND_H_

#include <cmath>

#include "memfit/kernels/cuda/grids/tile.h"

namespace memfit::cuda {

// The parameters of a launch. Addresses: the output, Q, K, V, the bias and the mask. The last two
// may be null.
struct Attention {
  static constexpr int kAddresses = 6;
  static constexpr int kTile = 64;  // A tile's extent in keys, in depth and in output columns.
  static constexpr int kSlabs = 2;  // The number of tiles of output columns that a block sums.

  int64_t blocks = 0;
  int64_t queries = 0, keys = 0, depth = 0, width = 0;
  int64_t causal = 0;  // Query i sees no key past i + causal.
  float scale = 1;
  float fill = -INFINITY;  // The score where the mask is false.
  float undefined = 0;     // The result of a query that sees no key, or whose weights are NaN.
  Divisor batches, column_parts;
  Matrices output, q, k, v, bias, mask;  // K has a row for each key.
};

// The grid, in which each block handles kQueries queries.
template <DType kType, int kQueries>
struct Attend : Attention {
  using Real = std::conditional_t<kType == DType::kFloat16, Half, float>;

  static constexpr int kThreads = 128;
  static constexpr int kResident = 3;
  static constexpr int kAcross = kTile / kQuad;  // The number of threads that share a row.

  using Sums = RegisterTile<kThreads / kAcross, kAcross, kQueries, kTile>;
  static constexpr int kHeight = Sums::kHeight;

  struct Shared {
    Tile<kQueries, kTile> queries, weights;
    Tile<kTile, kTile> keys, values;
    Tile<kQueries, kAcross> partials;
  };
  struct ThreadState {
    Quad scores[kHeight];  // A thread has the scores of every kAcross-th key.
    Quad biases[kHeight];
    uint32_t inside;   // A bit for each score that exists, and that `causal` does not hide.
    uint32_t visible;  // The bits of `inside` at which the mask is true.
    Sums slabs[kSlabs];
    float row_max[kHeight];  // The largest score so far in each of the thread's rows.
    float total[kHeight];    // For each row, the sum of the weights of the thread's keys.
  };

  // A block's part of the work, and where its batch starts in each operand.
  struct Part {
    int64_t batch, query, column, keys;
    int64_t q, k, v, bias, mask;
  };

  // Loads overlap arithmetic: a tile of values is fetched while its keys are scored, and the next
  // tile of keys while those values are summed.
  template <typename Block>
  MEMFIT_DEVICE void operator()(Addresses at, Block& block) const {
    const Part part = PartOf(block.index);
    block.Each([&](int thread, ThreadState& state) {
      state = {};
      Unrolled<kHeight>([&](int i) { state.row_max[i] = -INFINITY; });
      FetchKeys(at, thread, block.shared, part, 0, 0);
      AwaitCopies();
    });
    for (int64_t key = 0; key < part.keys; key += kTile) {
      Score(at, block, part, key);
      UpdateSoftmax(block);
      Accumulate(at, block, part, key);
    }
    StoreOutput(at, block, part);
  }

  // Blocks start from the last queries, since with a causal mask those have the most work.
  MEMFIT_DEVICE Part PartOf(int64_t index) const {
    const int64_t batch = batches.DivMod(index);
    const int64_t column = column_parts.DivMod(index) * kSlabs * kTile;
    const int64_t query = ((queries - 1) / kQueries - index) * kQueries;
    const int64_t seen = query + kQueries + causal;
    return {batch,
            query,
            column,
            seen < keys ? seen : keys,
            q.batch(batch),
            k.batch(batch),
            v.batch(batch),
            bias.batch(batch),
            mask.batch(batch)};
  }

  static MEMFIT_DEVICE int KeyOf(unsigned thread, int lane) {
    return Sums::PlaceInRow(thread) + lane * kAcross;
  }

  template <int kRows>
  MEMFIT_DEVICE void Fetch(int thread, Tile<kRows, kTile>& tile, const Matrices& from,
                           std::byte* base, int64_t first, int64_t rows, int64_t columns) const {
    Fetcher<kThreads, kRows, kTile, Real>::At(thread, from, &ElementAt<Real>(base, first))
        .Start(thread, from, AtMost(kRows, rows), AtMost(kTile, columns), tile);
    GroupCopies();
  }

  // Queries that fit one tile are fetched only once.
  MEMFIT_DEVICE void FetchKeys(Addresses at, int thread, Shared& shared, const Part& part,
                               int64_t key, int64_t d) const {
    if (key >= part.keys) return;
    if (key == 0 || depth > kTile) {
      Fetch(thread, shared.queries, q, at[1], part.q + q.Offset(part.query, d),
            queries - part.query, depth - d);
    }
    Fetch(thread, shared.keys, k, at[2], part.k + k.Offset(key, d), keys - key, depth - d);
  }

  MEMFIT_DEVICE void FetchValues(Addresses at, int thread, Shared& shared, const Part& part,
                                 int64_t key, int64_t column) const {
    Fetch(thread, shared.values, v, at[3], part.v + v.Offset(key, column), keys - key,
          width - column);
  }

  // Calls `visit` with the row and the lane of each of a thread's scores, and its bit.
  template <typename Visit>
  static MEMFIT_DEVICE void ForScores(Visit visit) {
    Unrolled<kHeight>([&](int i) {
      Unrolled<kQuad>([&](int lane) { visit(i, lane, 1u << (i * kQuad + lane)); });
    });
  }

  // Like ForScores, but also passes the score's element of the matrix `of`, or zero if the score's
  // bit is not in `inside`.
  template <typename T, typename Visit>
  static MEMFIT_DEVICE void ForElements(const Matrices& of, const T* row, uint32_t inside,
                                        Visit visit) {
    const T* element = row;
    ForScores([&](int i, int lane, uint32_t bit) {
      visit(i, lane, bit, inside & bit ? static_cast<float>(*element) : 0);
      element = lane + 1 < kQuad ? element + kAcross* of.column_stride
                                 : row += Sums::RowOf(0, 1) * of.row_stride;
    });
  }

  MEMFIT_DEVICE void ReadMasks(Addresses at, int thread, ThreadState& state, const Part& part,
                               int64_t key) const {
    const int64_t row = part.query + Sums::RowOf(thread, 0), column = key + KeyOf(thread, 0);
    uint32_t inside = 0;
    Unrolled<kHeight>([&](int i) {
      const int64_t query = row + Sums::RowOf(0, i), seen = query + causal + 1;
      const int64_t left = (seen < keys ? seen : keys) - column;
      const int lanes = query < queries && left > 0 ? (AtMost(kTile, left) - 1) / kAcross + 1 : 0;
      inside |= ((1u << lanes) - 1) << i * kQuad;
    });
    state.visible = state.inside = inside;
    if (at[4] != nullptr) {
      ForElements(bias, &ElementAt<Real>(at[4], part.bias + bias.Offset(row, column)), inside,
                  [&](int i, int lane, uint32_t, float x) { state.biases[i][lane] = x; });
    }
    if (at[5] == nullptr) return;
    ForElements(mask, &ElementAt<uint8_t>(at[5], part.mask + mask.Offset(row, column)), inside,
                [&](int, int, uint32_t bit, float x) { state.visible &= x == 0 ? ~bit : ~0u; });
  }

  static MEMFIT_DEVICE void AddScores(int thread, const Shared& shared, ThreadState& state,
                                      int depth) {
    ForQuads(depth, [&](int d) {
      Quad keys[kQuad];
      Unrolled<kQuad>([&](int lane) { keys[lane] = QuadAt(shared.keys[KeyOf(thread, lane)][d]); });
      Unrolled<kHeight>([&](int i) {
        const Quad query = QuadAt(shared.queries[Sums::RowOf(thread, i)][d]);
        Unrolled<kQuad>([&](int term) {
          Unrolled<kQuad>(
              [&](int lane) { state.scores[i][lane] += query[term] * keys[lane][term]; });
        });
      });
    });
  }

  // Visits the multiples of four below `count`. Unrolling may add up to three more, at which a tile
  // holds zeros.
  template <typename Visit>
  static MEMFIT_DEVICE void ForQuads(int count, Visit visit) {
    MEMFIT_NO_UNROLL
    for (int first = 0; first < count; first += 4 * kQuad) {
      Unrolled<4>([&](int i) { visit(first + i * kQuad); });
    }
  }

  // Computes the scores of one tile of keys into each thread's state, and the threads' maxima into
  // `partials`.
  template <typename Block>
  MEMFIT_DEVICE void Score(Addresses at, Block& block, const Part& part, int64_t key) const {
    Shared& shared = block.shared;
    int64_t d = 0;
    do {
      if (d > 0) {
        block.Each([&](int thread, ThreadState& /*state*/) {
          FetchKeys(at, thread, shared, part, key, d);
          AwaitCopies();
        });
      }
      block.Each([&](int thread, ThreadState& state) {
        if (d == 0) {
          FetchValues(at, thread, shared, part, key, part.column);
          ReadMasks(at, thread, state, part, key);
          Unrolled<kHeight>([&](int i) { state.scores[i] = {}; });
        }
        AddScores(thread, shared, state, AtMost(kTile, depth - d));
        if (d + kTile >= depth) Mask(thread, shared, state);
      });
    } while ((d += kTile) < depth);
  }

  MEMFIT_DEVICE void Mask(int thread, Shared& shared, ThreadState& state) const {
    ForScores([&](int i, int lane, uint32_t bit) {
      float& score = state.scores[i][lane];
      const float hidden = state.inside & bit ? fill : -INFINITY;
      score = state.visible & bit ? score * scale + state.biases[i][lane] : hidden;
    });
    Unrolled<kHeight>([&](int i) {
      shared.partials[Sums::RowOf(thread, i)][KeyOf(thread, 0)] = Largest(state.scores[i]);
    });
  }

  static MEMFIT_DEVICE float Largest(Quad x) { return fmaxf(fmaxf(x[0], x[1]), fmaxf(x[2], x[3])); }

  // The step of the online softmax: turns the scores into weights, and rescales the sums so far to
  // the new maximum.
  template <typename Block>
  static MEMFIT_DEVICE void UpdateSoftmax(Block& block) {
    block.Each([&](int thread, ThreadState& state) {
      float maxima[kHeight];
      Unrolled<kHeight>([&](int i) {
        maxima[i] = state.row_max[i];
        Unrolled<kAcross / kQuad>([&](int j) {
          const float* const partials = block.shared.partials[Sums::RowOf(thread, i)];
          maxima[i] = fmaxf(maxima[i], Largest(QuadAt(partials[j * kQuad])));
        });
      });
      Unrolled<kHeight>([&](int i) {
        const float centre = maxima[i] == -INFINITY ? 0 : maxima[i],
                    rescale = expf(state.row_max[i] - centre);
        state.row_max[i] = maxima[i];
        state.total[i] *= rescale;
        Unrolled<kQuad>([&](int lane) {
          const float weight = expf(state.scores[i][lane] - centre);
          block.shared.weights[Sums::RowOf(thread, i)][KeyOf(thread, lane)] = weight;
          state.total[i] += weight;
          Unrolled<kSlabs>([&](int slab) { state.slabs[slab].sums[i][0][lane] *= rescale; });
        });
      });
      AwaitCopies();
    });
  }

  // Adds the product of the weights and one tile of values to the sums.
  template <typename Block>
  MEMFIT_DEVICE void Accumulate(Addresses at, Block& block, const Part& part, int64_t key) const {
    Shared& shared = block.shared;
    Unrolled<kSlabs>([&](int slab) {
      const int64_t column = part.column + slab * kTile;
      if (column >= width) return;
      if (slab > 0) {
        block.Each([&](int thread, ThreadState& /*state*/) {
          FetchValues(at, thread, shared, part, key, column);
          AwaitCopies();
        });
      }
      block.Each([&](int thread, ThreadState& state) {
        if (slab == 0) FetchKeys(at, thread, shared, part, key + kTile, 0);
        ForQuads(AtMost(kTile, keys - key), [&](int first) {
          state.slabs[slab].AddProduct(thread, shared.weights, shared.values, first);
        });
        AwaitCopies();
      });
    });
  }

  // Divides the sums by each row's total weight, and writes them to the output.
  template <typename Block>
  MEMFIT_DEVICE void StoreOutput(Addresses at, Block& block, const Part& part) const {
    auto& partials = block.shared.partials;
    block.Each([&](int thread, const ThreadState& state) {
      Unrolled<kHeight>(
          [&](int i) { partials[Sums::RowOf(thread, i)][KeyOf(thread, 0)] = state.total[i]; });
    });
    block.Each([&](int thread, const ThreadState& state) {
      const int first = Sums::ColumnOf(thread, 0);
      const int columns = AtMost(kSlabs * kTile, width - part.column) - first;
      const int64_t start =
          output.batch(part.batch) + output.Offset(part.query, part.column + first);
      Unrolled<kHeight>([&](int i) {
        const int row = Sums::RowOf(thread, i);
        if (part.query + row >= queries) return;
        float total = 0;
        Unrolled<kAcross>([&](int t) { total += partials[row][t]; });
        const float inverse = 1 / total;
        Real* const results = &ElementAt<Real>(at[0], start + output.Offset(row, 0));
        Unrolled<kSlabs * kQuad>([&](int j) {
          const int slab = j / kQuad, lane = j % kQuad, column = slab * kTile + lane;
          const float result = total > 0 ? state.slabs[slab].sums[i][0][lane] * inverse : undefined;
          if (column < columns) results[column * output.column_stride] = static_cast<Real>(result);
        });
      });
    });
  }
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_ATTEND_H_
