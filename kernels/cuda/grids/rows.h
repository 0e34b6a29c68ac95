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
    MEMFIT_DEVICE std::byte* RowAt(std::byte* base, int64_t index) const {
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
  struct ThreadState {
    int lane;
    int64_t row;  // A thread whose row is past the last only takes part in the barriers.
    // The thread's first Quad of each operand, all loaded at the start. In a short row it has no
    // others.
    Quad first[kOperands];
    double centre;  // Subtracted from each element: the row's maximum or mean, or 0.
    Partial total;
  };

  template <typename Block>
  MEMFIT_DEVICE void operator()(Addresses at, Block& block) const {
    block.Each([&](int thread, ThreadState& state) {
      const int beside = lane_step.DivMod(thread);
      state.lane = lanes.DivMod(thread);
      state.row = block.index * rows_in_block + beside + thread;
      state.centre = 0;
      if (state.row >= rows || state.lane * kQuad >= length) return;
      Unrolled<kOperands>(
          [&](int role) { state.first[role] = Read(at, role, state, state.lane * kQuad); });
    });
    if (kind < Kind::kSoftmax) return Reduce(at, block);
    kind < Kind::kLayerNorm ? Softmax(at, block) : Normalize(at, block);
  }

  template <typename Block>
  MEMFIT_DEVICE void Reduce(Addresses at, Block& block) const {
    const auto same = [](double x) { return x; };
    kind <= Kind::kMean ? AllReduce(at, block, Kind::kSum, same) : AllReduce(at, block, kind, same);
    block.Each([&](int /*thread*/, const ThreadState& state) {
      if (state.lane != 0 || state.row >= rows) return;
      if (kind == Kind::kArgMax || kind == Kind::kArgMin) {
        ElementAt<int64_t>(at[0], output.row(state.row)) = state.total.column;
      } else {
        StoreReal(output.columns.dtype, at[0], output.row(state.row),
                  kind == Kind::kMean ? state.total.value / length : state.total.value);
      }
    });
  }

  template <typename Block>
  MEMFIT_DEVICE void Softmax(Addresses at, Block& block) const {
    AllReduce(at, block, Kind::kMax, [](double x) { return x; });
    block.Each([&](int /*thread*/, ThreadState& state) { state.centre = state.total.value; });
    AllReduce(at, block, Kind::kSum, [](double x) -> double { return expf(x); });
    block.Each([&](int /*thread*/, const ThreadState& state) {
      const float sum = state.total.value, logarithm = logf(sum);
      Write(at, state, [&](Quad& x, int64_t /*column*/) {
        Unrolled<kQuad>(
            [&](int i) { x[i] = kind == Kind::kSoftmax ? expf(x[i]) / sum : x[i] - logarithm; });
      });
    });
  }

  template <typename Block>
  MEMFIT_DEVICE void Normalize(Addresses at, Block& block) const {
    if (kind == Kind::kLayerNorm) {
      AllReduce(at, block, Kind::kSum, [](double x) { return x; });
      block.Each(
          [&](int /*thread*/, ThreadState& state) { state.centre = state.total.value / length; });
    }
    AllReduce(at, block, Kind::kSum, [](double x) { return x * x; });
    block.Each([&](int /*thread*/, const ThreadState& state) {
      const float inverse = 1 / sqrt(state.total.value / length + epsilon);
      Write(at, state, [&](Quad& x, int64_t column) {
        const Quad factors = QuadOf(at, kScale, state, column),
                   terms = QuadOf(at, kShift, state, column);
        Unrolled<kQuad>([&](int i) { x[i] = x[i] * inverse * factors[i] + terms[i]; });
      });
    });
  }

  // Loads a Quad of an operand, or zeros if the operand is absent.
  MEMFIT_DEVICE Quad Read(Addresses at, int role, const ThreadState& state, int64_t column) const {
    if (at[1 + role] == nullptr) return {};
    const Operand& from = operands[role];
    return Load<float, kQuad>(from.columns, from.RowAt(at[1 + role], state.row), column,
                              AtMost(kQuad, length - column));
  }

  MEMFIT_DEVICE Quad QuadOf(Addresses at, Role role, const ThreadState& state,
                            int64_t column) const {
    if (column < lanes.value * kQuad) [[likely]]
      return state.first[role];
    return Read(at, role, state, column);
  }

  // Calls `visit` with each Quad of the input that the thread has, and its first column.
  template <typename Visit>
  MEMFIT_DEVICE void ForQuads(Addresses at, const ThreadState& state, Visit visit) const {
    if (state.row >= rows) return;
    MEMFIT_NO_UNROLL
    for (int64_t column = state.lane * kQuad; column < length; column += lanes.value * kQuad) {
      visit(QuadOf(at, kInput, state, column), column);
    }
  }

  // Writes the thread's part of the output row. `finish` turns a Quad of inputs, less `centre`,
  // into results.
  template <typename Finish>
  MEMFIT_DEVICE void Write(Addresses at, const ThreadState& state, Finish finish) const {
    ForQuads(at, state, [&](Quad x, int64_t column) {
      Unrolled<kQuad>([&](int i) { x[i] -= state.centre; });
      finish(x, column);
      Store(output.columns, output.RowAt(at[0], state.row), column, AtMost(kQuad, length - column),
            x);
    });
  }

  // Reduces term(x - centre) over the whole row, and leaves the result in every thread's `total`.
  // It uses shuffles within a warp, and shared memory between warps.
  template <typename Block, typename Term>
  MEMFIT_DEVICE void AllReduce(Addresses at, Block& block, Kind how, Term term) const {
    const Partial nothing{IdentityOf(how), -1};
    block.Each([&](int /*thread*/, ThreadState& state) {
      state.total = nothing;
      ForQuads(at, state, [&](Quad x, int64_t column) {
        const int count = AtMost(kQuad, length - column);
        Unrolled<kQuad>([&](int i) {
          const Partial next{term(x[i] - state.centre), column + i};
          state.total = Combine(how, state.total, i < count ? next : nothing);
        });
      });
    });
    const int span = lanes.value * lane_step.value;  // The range of thread indices of one row.
    int gap = lane_step.value;
    MEMFIT_NO_UNROLL
    for (; gap < span && gap < kWarp; gap *= 2) {
      block.Exchange(gap, &ThreadState::total, [&](ThreadState& state, Partial theirs) {
        state.total = Combine(how, state.total, theirs);
      });
    }
    if (gap == span) return;
    Partial* const partials = block.shared.partials;
    block.Each([&](int thread, const ThreadState& state) { partials[thread] = state.total; });
    block.Each([&](int thread, ThreadState& state) {
      const Partial* const first = &partials[thread & ~(span - gap)];
      state.total = first[0];
      Unrolled<kThreads / kWarp - 1>([&](int i) {
        const int distance = (i + 1) * gap;
        state.total = Combine(how, state.total, distance < span ? first[distance] : nothing);
      });
    });
  }

  static MEMFIT_DEVICE double IdentityOf(Kind how) {
    if (how == Kind::kSum || how == Kind::kProduct) return how == Kind::kProduct;
    return how == Kind::kMax ? -INFINITY : INFINITY;
  }

  // NaN beats every number, as in NumPy.
  MEMFIT_DEVICE Partial Combine(Kind how, Partial a, Partial b) const {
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
