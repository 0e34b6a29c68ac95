// Attention that never holds the matrix of scores. A block takes some queries through the keys, a
// tile at a time, and rescales what it has summed whenever a larger score turns up: the method of
// Dao et al., "FlashAttention" (2022). It multiplies in float32, without the tensor cores.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_ATTEND_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_ATTEND_H_

#include <cmath>

#include "memfit/kernels/cuda/grids/tile.h"

namespace memfit::cuda {

// Addresses: the output, Q, K, V, and the bias and the mask or null.
struct Attention {
  static constexpr int kAddresses = 6;
  static constexpr int kTile = 64;  // Keys, depths and output columns are taken so many at a time.
  static constexpr int kSlabs = 2;  // The tiles of output columns that one block sums.

  int64_t blocks = 0;
  int64_t queries = 0, keys = 0, depth = 0, width = 0;
  int64_t causal = 0;  // Query i sees no key past i + causal.
  float scale = 1;
  float fill = -INFINITY;  // The score where the mask is false.
  float undefined = 0;     // The result of a query that sees no key, or whose weights are NaN.
  Divisor batches, column_parts;
  Matrices output, q, k, v, bias, mask;  // K has a row for each key.
};

// A block has kQueries.
template <DType kType, int kQueries>
struct Attend : Attention {
  using Real = std::conditional_t<kType == DType::kFloat16, Half, float>;

  static constexpr int kThreads = 128;
  static constexpr int kResident = 3;
  static constexpr int kAcross = kTile / kQuad;  // So many threads share a row.

  using Sums = Patch<kThreads / kAcross, kAcross, kQueries, kTile>;
  static constexpr int kHeight = Sums::kHeight;

  struct Shared {
    Tile<kQueries, kTile> queries, weights;
    Tile<kTile, kTile> keys, values;
    Tile<kQueries, kAcross> partials;
  };
  struct Own {
    Quad scores[kHeight];  // Of every kAcross-th key.
    Quad biases[kHeight];
    uint32_t inside;   // A bit for each score that exists, and that `causal` does not hide.
    uint32_t visible;  // Those of them where the mask is true.
    Sums slabs[kSlabs];
    float top[kHeight];    // The largest score so far in each of its rows,
    float total[kHeight];  // and the sum of the weights of its own keys.
  };

  // A block's part of the work, and where its batch starts in each operand.
  struct Part {
    int64_t batch, query, column, keys;
    int64_t q, k, v, bias, mask;
  };

  // Each tile of keys is fetched while the values before it are summed, and the other way round.
  template <typename Block>
  MEMFIT_SHARED void operator()(Addresses at, Block& block) const {
    const Part part = PartOf(block.index);
    block.Each([&](int thread, Own& own) {
      own = {};
      Unrolled<kHeight>([&](int i) { own.top[i] = -INFINITY; });
      FetchKeys(at, thread, block.shared, part, 0, 0);
      AwaitCopies();
    });
    for (int64_t key = 0; key < part.keys; key += kTile) {
      Score(at, block, part, key);
      Weigh(block);
      Accumulate(at, block, part, key);
    }
    Deliver(at, block, part);
  }

  // The last queries come first, since they see the most keys.
  MEMFIT_SHARED Part PartOf(int64_t index) const {
    const int64_t batch = batches.TakeFrom(index);
    const int64_t column = column_parts.TakeFrom(index) * kSlabs * kTile;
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

  static MEMFIT_SHARED int KeyOf(unsigned thread, int lane) {
    return Sums::PlaceInRow(thread) + lane * kAcross;
  }

  template <int kRows>
  MEMFIT_SHARED void Fetch(int thread, Tile<kRows, kTile>& tile, const Matrices& from,
                           std::byte* base, int64_t first, int64_t rows, int64_t columns) const {
    Fetcher<kThreads, kRows, kTile, Real>::At(thread, from, &ElementAt<Real>(base, first))
        .Start(thread, from, AtMost(kRows, rows), AtMost(kTile, columns), tile);
    GroupCopies();
  }

  // Queries that fit one tile are fetched only once.
  MEMFIT_SHARED void FetchKeys(Addresses at, int thread, Shared& shared, const Part& part,
                               int64_t key, int64_t d) const {
    if (key >= part.keys) return;
    if (key == 0 || depth > kTile) {
      Fetch(thread, shared.queries, q, at[1], part.q + q.Offset(part.query, d),
            queries - part.query, depth - d);
    }
    Fetch(thread, shared.keys, k, at[2], part.k + k.Offset(key, d), keys - key, depth - d);
  }

  MEMFIT_SHARED void FetchValues(Addresses at, int thread, Shared& shared, const Part& part,
                                 int64_t key, int64_t column) const {
    Fetch(thread, shared.values, v, at[3], part.v + v.Offset(key, column), keys - key,
          width - column);
  }

  // Calls `visit` with the row and the lane of each of a thread's scores, and its bit.
  template <typename Visit>
  static MEMFIT_SHARED void ForScores(Visit visit) {
    Unrolled<kHeight>([&](int i) {
      Unrolled<kQuad>([&](int lane) { visit(i, lane, 1u << (i * kQuad + lane)); });
    });
  }

  // The same, with each one's element in a matrix, or zero where its bit is not in `inside`.
  template <typename T, typename Visit>
  static MEMFIT_SHARED void ForElements(const Matrices& of, const T* row, uint32_t inside,
                                        Visit visit) {
    const T* element = row;
    ForScores([&](int i, int lane, uint32_t bit) {
      visit(i, lane, bit, inside & bit ? static_cast<float>(*element) : 0);
      element = lane + 1 < kQuad ? element + kAcross* of.column_stride
                                 : row += Sums::RowOf(0, 1) * of.row_stride;
    });
  }

  MEMFIT_SHARED void ReadMasks(Addresses at, int thread, Own& own, const Part& part,
                               int64_t key) const {
    const int64_t row = part.query + Sums::RowOf(thread, 0), column = key + KeyOf(thread, 0);
    uint32_t inside = 0;
    Unrolled<kHeight>([&](int i) {
      const int64_t query = row + Sums::RowOf(0, i), seen = query + causal + 1;
      const int64_t left = (seen < keys ? seen : keys) - column;
      const int lanes = query < queries && left > 0 ? (AtMost(kTile, left) - 1) / kAcross + 1 : 0;
      inside |= ((1u << lanes) - 1) << i * kQuad;
    });
    own.visible = own.inside = inside;
    if (at[4] != nullptr) {
      ForElements(bias, &ElementAt<Real>(at[4], part.bias + bias.Offset(row, column)), inside,
                  [&](int i, int lane, uint32_t, float x) { own.biases[i][lane] = x; });
    }
    if (at[5] == nullptr) return;
    ForElements(mask, &ElementAt<uint8_t>(at[5], part.mask + mask.Offset(row, column)), inside,
                [&](int, int, uint32_t bit, float x) { own.visible &= x == 0 ? ~bit : ~0u; });
  }

  static MEMFIT_SHARED void AddScores(int thread, const Shared& shared, Own& own, int depth) {
    ForQuads(depth, [&](int d) {
      Quad keys[kQuad];
      Unrolled<kQuad>([&](int lane) { keys[lane] = QuadAt(shared.keys[KeyOf(thread, lane)][d]); });
      Unrolled<kHeight>([&](int i) {
        const Quad query = QuadAt(shared.queries[Sums::RowOf(thread, i)][d]);
        Unrolled<kQuad>([&](int term) {
          Unrolled<kQuad>([&](int lane) { own.scores[i][lane] += query[term] * keys[lane][term]; });
        });
      });
    });
  }

  // Visits every fourth number below `count`, and up to three more of them, where a tile holds
  // zeros.
  template <typename Visit>
  static MEMFIT_SHARED void ForQuads(int count, Visit visit) {
    MEMFIT_NO_UNROLL
    for (int first = 0; first < count; first += 4 * kQuad) {
      Unrolled<4>([&](int i) { visit(first + i * kQuad); });
    }
  }

  // Leaves the scores of one tile of keys with their threads, and their maxima in `partials`.
  template <typename Block>
  MEMFIT_SHARED void Score(Addresses at, Block& block, const Part& part, int64_t key) const {
    Shared& shared = block.shared;
    int64_t d = 0;
    do {
      if (d > 0) {
        block.Each([&](int thread, Own& /*own*/) {
          FetchKeys(at, thread, shared, part, key, d);
          AwaitCopies();
        });
      }
      block.Each([&](int thread, Own& own) {
        if (d == 0) {
          FetchValues(at, thread, shared, part, key, part.column);
          ReadMasks(at, thread, own, part, key);
          Unrolled<kHeight>([&](int i) { own.scores[i] = {}; });
        }
        AddScores(thread, shared, own, AtMost(kTile, depth - d));
        if (d + kTile >= depth) Mask(thread, shared, own);
      });
    } while ((d += kTile) < depth);
  }

  MEMFIT_SHARED void Mask(int thread, Shared& shared, Own& own) const {
    ForScores([&](int i, int lane, uint32_t bit) {
      float& score = own.scores[i][lane];
      const float hidden = own.inside & bit ? fill : -INFINITY;
      score = own.visible & bit ? score * scale + own.biases[i][lane] : hidden;
    });
    Unrolled<kHeight>([&](int i) {
      shared.partials[Sums::RowOf(thread, i)][KeyOf(thread, 0)] = Largest(own.scores[i]);
    });
  }

  static MEMFIT_SHARED float Largest(Quad x) { return fmaxf(fmaxf(x[0], x[1]), fmaxf(x[2], x[3])); }

  // Turns the scores into weights, and brings the sums so far to the same scale.
  template <typename Block>
  static MEMFIT_SHARED void Weigh(Block& block) {
    block.Each([&](int thread, Own& own) {
      float tops[kHeight];
      Unrolled<kHeight>([&](int i) {
        tops[i] = own.top[i];
        Unrolled<kAcross / kQuad>([&](int j) {
          const float* const partials = block.shared.partials[Sums::RowOf(thread, i)];
          tops[i] = fmaxf(tops[i], Largest(QuadAt(partials[j * kQuad])));
        });
      });
      Unrolled<kHeight>([&](int i) {
        const float centre = tops[i] == -INFINITY ? 0 : tops[i], fade = expf(own.top[i] - centre);
        own.top[i] = tops[i];
        own.total[i] *= fade;
        Unrolled<kQuad>([&](int lane) {
          const float weight = expf(own.scores[i][lane] - centre);
          block.shared.weights[Sums::RowOf(thread, i)][KeyOf(thread, lane)] = weight;
          own.total[i] += weight;
          Unrolled<kSlabs>([&](int slab) { own.slabs[slab].sums[i][0][lane] *= fade; });
        });
      });
      AwaitCopies();
    });
  }

  template <typename Block>
  MEMFIT_SHARED void Accumulate(Addresses at, Block& block, const Part& part, int64_t key) const {
    Shared& shared = block.shared;
    Unrolled<kSlabs>([&](int slab) {
      const int64_t column = part.column + slab * kTile;
      if (column >= width) return;
      if (slab > 0) {
        block.Each([&](int thread, Own& /*own*/) {
          FetchValues(at, thread, shared, part, key, column);
          AwaitCopies();
        });
      }
      block.Each([&](int thread, Own& own) {
        if (slab == 0) FetchKeys(at, thread, shared, part, key + kTile, 0);
        ForQuads(AtMost(kTile, keys - key), [&](int first) {
          own.slabs[slab].AddProduct(thread, shared.weights, shared.values, first);
        });
        AwaitCopies();
      });
    });
  }

  template <typename Block>
  MEMFIT_SHARED void Deliver(Addresses at, Block& block, const Part& part) const {
    auto& partials = block.shared.partials;
    block.Each([&](int thread, const Own& own) {
      Unrolled<kHeight>(
          [&](int i) { partials[Sums::RowOf(thread, i)][KeyOf(thread, 0)] = own.total[i]; });
    });
    block.Each([&](int thread, const Own& own) {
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
          const float result = total > 0 ? own.slabs[slab].sums[i][0][lane] * inverse : undefined;
          if (column < columns) results[column * output.column_stride] = static_cast<Real>(result);
        });
      });
    });
  }
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_ATTEND_H_
