// The CUDA kernel (see grid.h) for reductions, softmax, and layer and RMS normalisation. A "row" is
// the elements that are reduced together. The threads that share a row, whose number is a power of
// two, each read a Quad at a time. They combine their partial results in a fixed order, so the
// result is deterministic.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_ROWS_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_ROWS_H_

#include <cmath>

#include "memfit/kernels/cuda/grids/lanes.h"

namespace memfit::cuda {

// Addresses: the output, the input, and a normalisation's scale and shift, which may be null.
struct Rows {
  static constexpr int kAddresses = 4;
  static constexpr int kThreads = 256;
  static constexpr int kResident = 4;

  // clang-format off
  enum class Kind : uint8_t {
    kSum, kMean, kProduct, kMax, kMin, kArgMax, kArgMin,
    kSoftmax, kLogSoftmax, kLayerNorm, kRmsNorm,
  };
  // clang-format on

  enum Role { kInput, kScale, kShift, kOperands };

  struct Operand {
    MEMFIT_SHARED std::byte* RowAt(std::byte* base, int64_t index) const {
      return base + row(index) * (columns.dtype == DType::kFloat16 ? 2 : 4);
    }

    View row;
    Elements columns;
  };

  // A partial result of a reduction. It is in float64, so that a long row's sum loses nothing that
  // float32 could show.
  struct Partial {
    double value;
    int64_t column;  // The column of the maximum or minimum, or -1 if there is none yet.
  };
  struct Shared {
    Partial partials[kThreads];
  };
  struct Own {
    int lane;
    int64_t row;  // A thread whose row is past the last only takes part in the barriers.
    // The thread's first Quad of each operand, all loaded at the start. In a short row it has no
    // others.
    Quad first[kOperands];
    double centre;  // Subtracted from each element: the row's maximum or mean, or 0.
    Partial total;
  };

  template <typename Block>
  MEMFIT_SHARED void operator()(Addresses at, Block& block) const {
    block.Each([&](int thread, Own& own) {
      const int beside = lane_step.TakeFrom(thread);
      own.lane = lanes.TakeFrom(thread);
      own.row = block.index * rows_in_block + beside + thread;
      own.centre = 0;
      if (own.row >= rows || own.lane * kQuad >= length) return;
      Unrolled<kOperands>(
          [&](int role) { own.first[role] = Read(at, role, own, own.lane * kQuad); });
    });
    if (kind < Kind::kSoftmax) return Reduce(at, block);
    kind < Kind::kLayerNorm ? Softmax(at, block) : Normalize(at, block);
  }

  template <typename Block>
  MEMFIT_SHARED void Reduce(Addresses at, Block& block) const {
    const auto same = [](double x) { return x; };
    kind <= Kind::kMean ? AllReduce(at, block, Kind::kSum, same) : AllReduce(at, block, kind, same);
    block.Each([&](int /*thread*/, const Own& own) {
      if (own.lane != 0 || own.row >= rows) return;
      if (kind == Kind::kArgMax || kind == Kind::kArgMin) {
        ElementAt<int64_t>(at[0], output.row(own.row)) = own.total.column;
      } else {
        StoreReal(output.columns.dtype, at[0], output.row(own.row),
                  kind == Kind::kMean ? own.total.value / length : own.total.value);
      }
    });
  }

  template <typename Block>
  MEMFIT_SHARED void Softmax(Addresses at, Block& block) const {
    AllReduce(at, block, Kind::kMax, [](double x) { return x; });
    block.Each([&](int /*thread*/, Own& own) { own.centre = own.total.value; });
    AllReduce(at, block, Kind::kSum, [](double x) -> double { return expf(x); });
    block.Each([&](int /*thread*/, const Own& own) {
      const float sum = own.total.value, logarithm = logf(sum);
      Write(at, own, [&](Quad& x, int64_t /*column*/) {
        Unrolled<kQuad>(
            [&](int i) { x[i] = kind == Kind::kSoftmax ? expf(x[i]) / sum : x[i] - logarithm; });
      });
    });
  }

  template <typename Block>
  MEMFIT_SHARED void Normalize(Addresses at, Block& block) const {
    if (kind == Kind::kLayerNorm) {
      AllReduce(at, block, Kind::kSum, [](double x) { return x; });
      block.Each([&](int /*thread*/, Own& own) { own.centre = own.total.value / length; });
    }
    AllReduce(at, block, Kind::kSum, [](double x) { return x * x; });
    block.Each([&](int /*thread*/, const Own& own) {
      const float inverse = 1 / sqrt(own.total.value / length + epsilon);
      Write(at, own, [&](Quad& x, int64_t column) {
        const Quad factors = QuadOf(at, kScale, own, column),
                   terms = QuadOf(at, kShift, own, column);
        Unrolled<kQuad>([&](int i) { x[i] = x[i] * inverse * factors[i] + terms[i]; });
      });
    });
  }

  // Loads a Quad of an operand, or zeros if the operand is absent.
  MEMFIT_SHARED Quad Read(Addresses at, int role, const Own& own, int64_t column) const {
    if (at[1 + role] == nullptr) return {};
    const Operand& from = operands[role];
    return Load<float, kQuad>(from.columns, from.RowAt(at[1 + role], own.row), column,
                              AtMost(kQuad, length - column));
  }

  MEMFIT_SHARED Quad QuadOf(Addresses at, Role role, const Own& own, int64_t column) const {
    if (column < lanes.value * kQuad) [[likely]]
      return own.first[role];
    return Read(at, role, own, column);
  }

  // Calls `visit` with each Quad of the input that the thread has, and its first column.
  template <typename Visit>
  MEMFIT_SHARED void ForQuads(Addresses at, const Own& own, Visit visit) const {
    if (own.row >= rows) return;
    MEMFIT_NO_UNROLL
    for (int64_t column = own.lane * kQuad; column < length; column += lanes.value * kQuad) {
      visit(QuadOf(at, kInput, own, column), column);
    }
  }

  // Writes the thread's part of the output row. `finish` turns a Quad of inputs, less `centre`,
  // into results.
  template <typename Finish>
  MEMFIT_SHARED void Write(Addresses at, const Own& own, Finish finish) const {
    ForQuads(at, own, [&](Quad x, int64_t column) {
      Unrolled<kQuad>([&](int i) { x[i] -= own.centre; });
      finish(x, column);
      Store(output.columns, output.RowAt(at[0], own.row), column, AtMost(kQuad, length - column),
            x);
    });
  }

  // Reduces term(x - centre) over the whole row, and leaves the result in every thread's `total`.
  // It uses shuffles within a warp, and shared memory between warps.
  template <typename Block, typename Term>
  MEMFIT_SHARED void AllReduce(Addresses at, Block& block, Kind how, Term term) const {
    const Partial nothing{IdentityOf(how), -1};
    block.Each([&](int /*thread*/, Own& own) {
      own.total = nothing;
      ForQuads(at, own, [&](Quad x, int64_t column) {
        const int count = AtMost(kQuad, length - column);
        Unrolled<kQuad>([&](int i) {
          const Partial next{term(x[i] - own.centre), column + i};
          own.total = Combine(how, own.total, i < count ? next : nothing);
        });
      });
    });
    const int span = lanes.value * lane_step.value;  // The range of thread indices of one row.
    int gap = lane_step.value;
    MEMFIT_NO_UNROLL
    for (; gap < span && gap < kWarp; gap *= 2) {
      block.Exchange(gap, &Own::total, [&](Own& own, Partial theirs) {
        own.total = Combine(how, own.total, theirs);
      });
    }
    if (gap == span) return;
    Partial* const partials = block.shared.partials;
    block.Each([&](int thread, const Own& own) { partials[thread] = own.total; });
    block.Each([&](int thread, Own& own) {
      const Partial* const first = &partials[thread & ~(span - gap)];
      own.total = first[0];
      Unrolled<kThreads / kWarp - 1>([&](int i) {
        const int distance = (i + 1) * gap;
        own.total = Combine(how, own.total, distance < span ? first[distance] : nothing);
      });
    });
  }

  static MEMFIT_SHARED double IdentityOf(Kind how) {
    if (how == Kind::kSum || how == Kind::kProduct) return how == Kind::kProduct;
    return how == Kind::kMax ? -INFINITY : INFINITY;
  }

  // NaN beats every number, as in NumPy.
  MEMFIT_SHARED Partial Combine(Kind how, Partial a, Partial b) const {
    if (how == Kind::kSum) return {a.value + b.value, 0};
    if (how == Kind::kProduct) return {a.value * b.value, 0};
    if (a.column < 0 || b.column < 0) return a.column < 0 ? b : a;
    const bool largest = how == Kind::kMax || how == Kind::kArgMax;
    const auto beats = [&](double x, double y) {
      return x != x ? y == y : largest ? x > y : x < y;
    };
    if (beats(a.value, b.value)) return a;
    return beats(b.value, a.value) || (b.column > a.column) == last_wins ? b : a;
  }

  int64_t blocks = 0;
  int64_t rows = 0, length = 0;
  Divisor lanes;      // The number of threads that share a row.
  Divisor lane_step;  // The distance between those threads: 1, or `rows_in_block`.
  int rows_in_block = 0;
  Kind kind = Kind::kSum;
  bool last_wins = false;
  float epsilon = 0;
  Operand output, operands[kOperands];
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_ROWS_H_
