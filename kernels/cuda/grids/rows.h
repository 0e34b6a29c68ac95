// Reductions, softmax and norms. A power of two of threads share each row, a Quad at a time, and
// combine what they have found, always in the same order.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_ROWS_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_ROWS_H_

#include <cmath>

#include "memfit/kernels/cuda/grids/lanes.h"

namespace memfit::cuda {

// Addresses: the output, the input, and a norm's scale and shift or null.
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

  // In float64, so that a long row's sum loses nothing that float32 could show.
  struct Partial {
    double value;
    int64_t column;  // Of an extreme, or -1 before the first.
  };
  struct Shared {
    Partial partials[kThreads];
  };
  struct Own {
    int lane;
    int64_t row;  // One past the last takes part in the barriers alone.
    // Its first Quad of each operand, read all at once. In a short row it has no other.
    Quad first[kOperands];
    double centre;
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
    kind <= Kind::kMean ? Total(at, block, Kind::kSum, same) : Total(at, block, kind, same);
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
    Total(at, block, Kind::kMax, [](double x) { return x; });
    block.Each([&](int /*thread*/, Own& own) { own.centre = own.total.value; });
    Total(at, block, Kind::kSum, [](double x) -> double { return expf(x); });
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
      Total(at, block, Kind::kSum, [](double x) { return x; });
      block.Each([&](int /*thread*/, Own& own) { own.centre = own.total.value / length; });
    }
    Total(at, block, Kind::kSum, [](double x) { return x * x; });
    block.Each([&](int /*thread*/, const Own& own) {
      const float inverse = 1 / sqrt(own.total.value / length + epsilon);
      Write(at, own, [&](Quad& x, int64_t column) {
        const Quad factors = QuadOf(at, kScale, own, column),
                   terms = QuadOf(at, kShift, own, column);
        Unrolled<kQuad>([&](int i) { x[i] = x[i] * inverse * factors[i] + terms[i]; });
      });
    });
  }

  // Zeros for an operand that is left out.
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

  // `finish` turns centred elements into results.
  template <typename Finish>
  MEMFIT_SHARED void Write(Addresses at, const Own& own, Finish finish) const {
    ForQuads(at, own, [&](Quad x, int64_t column) {
      Unrolled<kQuad>([&](int i) { x[i] -= own.centre; });
      finish(x, column);
      Store(output.columns, output.RowAt(at[0], own.row), column, AtMost(kQuad, length - column),
            x);
    });
  }

  // Leaves in each thread's `total` the terms of its whole row, combined.
  template <typename Block, typename Term>
  MEMFIT_SHARED void Total(Addresses at, Block& block, Kind how, Term term) const {
    const Partial nothing{Neutral(how), -1};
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
    const int span = lanes.value * lane_step.value;  // Of the threads that share a row.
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

  static MEMFIT_SHARED double Neutral(Kind how) {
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
  Divisor lanes;      // The threads of one row,
  Divisor lane_step;  // and how far they are apart: 1, or `rows_in_block`.
  int rows_in_block = 0;
  Kind kind = Kind::kSum;
  bool last_wins = false;
  float epsilon = 0;
  Operand output, operands[kOperands];
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_ROWS_H_
