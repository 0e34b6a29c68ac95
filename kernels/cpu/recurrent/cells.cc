#include "memfit/kernels/cpu/recurrent/cells.h"

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/recurrent/cells.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Enough accumulators to hide the latency of a multiply-add, where the GEMM microkernel has only
// two or four for one row.
constexpr int kRowVectors = std::min<int64_t>(8, kMaxPanelColumns / kLanes);

// Computes the columns from `first` on, kVectors vectors at a time and then fewer.
template <int kVectors>
HWY_INLINE void MultiplyColumns(const float* x, const float* panel, int64_t depth, int64_t columns,
                                const float* bias, float* sums, int64_t first) {
  for (; first + (kVectors - 1) * kLanes < columns; first += kVectors * kLanes) {
    const auto count = [&](int i) MEMFIT_LAMBDA {
      return i + 1 < kVectors ? kLanes : std::min(kLanes, columns - first - i * kLanes);
    };
    V totals[kVectors];
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      totals[i] = bias != nullptr ? Load(bias + first + i * kLanes, count(i)) : hn::Zero(d);
    }
    for (int64_t k = 0; k < depth; ++k) {
      const V factor = Splat(x[k]);
      const float* const row = panel + k * columns + first;
      MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
        totals[i] = hn::MulAdd(factor, hn::LoadU(d, row + i * kLanes), totals[i]);
      }
    }
    MEMFIT_UNROLL for (int i = 0; i < kVectors; ++i) {
      Store(totals[i], sums + first + i * kLanes, count(i));
    }
  }
  if constexpr (kVectors > 1)
    MultiplyColumns<kVectors / 2>(x, panel, depth, columns, bias, sums, first);
}

void MultiplyRow(const float* x, const float* panel, int64_t depth, int64_t columns,
                 const float* bias, float* sums) {
  MultiplyColumns<kRowVectors>(x, panel, depth, columns, bias, sums, 0);
}

HWY_NOINLINE V AnyActivation(const Activation& activation, V x) {
  using enum Activation::Kind;
  const V alpha = Splat(activation.alpha), beta = Splat(activation.beta), zero = hn::Zero(d);
  switch (activation.kind) {
    case kAffine:
      return hn::MulAdd(alpha, x, beta);
    case kElu:
      return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(alpha, Expm1(x)), x);
    case kHardSigmoid:
      return Clip(hn::MulAdd(alpha, x, beta), zero, Splat(1));
    case kLeakyRelu:
      return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(alpha, x), x);
    case kRelu:
      return ClampMin(x, zero);
    case kScaledTanh:
      return hn::Mul(alpha, Tanh(hn::Mul(beta, x)));
    case kSigmoid:
      return Sigmoid(x);
    case kSoftplus:
      return Softplus(x);
    case kSoftsign:
      return hn::Div(x, hn::Add(Splat(1), hn::Abs(x)));
    case kTanh:
      return Tanh(x);
    case kThresholdedRelu:
      return hn::IfThenElseZero(hn::Gt(x, alpha), x);
  }
  return x;
}

// One vector of units of a job. With kUsual, the activations are an LSTM's defaults, and inlined.
template <bool kUsual>
struct Units {
  HWY_INLINE V Get(const float* array, int gate = 0) const {
    return Load(array + gate * job.gate_stride + first, count);
  }

  HWY_INLINE void Set(float* array, V x) const { Store(x, array + first, count); }

  HWY_INLINE V Sum(int gate) const {
    return hn::Add(Get(job.projected, gate), Get(job.sums, gate));
  }

  HWY_INLINE V Activate(int activation, V x) const {
    if constexpr (!kUsual) return AnyActivation(cell.activations[activation], x);
    return activation == 0 ? MulSigmoid(Splat(1), x) : Tanh(x);
  }

  HWY_INLINE V Gate(int activation, V sum) const {
    return Activate(activation, Clip(sum, Splat(-cell.clip), Splat(cell.clip)));
  }

  HWY_INLINE V LstmGate(int gate, V state) const {
    const V sum = Sum(gate);
    return Gate(0,
                job.peepholes != nullptr ? hn::MulAdd(Get(job.peepholes, gate), state, sum) : sum);
  }

  HWY_INLINE void Lstm() const {
    const V before = Get(job.cell_state), input = LstmGate(0, before);
    const V forget = cell.input_forget ? hn::Sub(Splat(1), input) : LstmGate(2, before);
    const V state = hn::MulAdd(forget, before, hn::Mul(input, Gate(1, Sum(3))));
    Set(job.cell_state, state);
    Set(job.next_hidden, hn::Mul(LstmGate(1, state), Activate(2, state)));
  }

  HWY_INLINE void UpdateGru(V candidate_sum) const {
    const V update = Gate(0, Sum(0)), candidate = Gate(1, candidate_sum);
    Set(job.next_hidden,
        hn::MulAdd(update, Get(job.hidden), hn::Mul(hn::Sub(Splat(1), update), candidate)));
  }

  HWY_INLINE void Gru() const {
    UpdateGru(hn::MulAdd(Gate(0, Sum(1)), Get(job.sums, 2), Get(job.projected, 2)));
  }

  HWY_INLINE void GruReset() const {
    Set(job.cell_state, hn::Mul(Gate(0, Sum(1)), Get(job.hidden)));
  }
  HWY_INLINE void GruAfterReset() const { UpdateGru(Sum(2)); }
  HWY_INLINE void Rnn() const { Set(job.next_hidden, Gate(0, Sum(0))); }

  const Cell& cell;
  const CellJob& job;
  int64_t first, count;
};

// Calls `step` with the Units of each vector. The arguments are copies, which stores cannot change.
template <bool kUsual, typename Step>
HWY_INLINE void ForUnitsOf(const Cell cell, const CellJob job, const Step& step) {
  for (int64_t first = 0; first < job.count; first += kLanes)
    step(Units<kUsual>{cell, job, first, std::min(kLanes, job.count - first)});
}

template <typename Step>
HWY_INLINE void ForUnits(const Cell& cell, const CellJob& job, const Step& step) {
  using enum Activation::Kind;
  const auto& [f, g, h] = cell.activations;
  if (f.kind == kSigmoid && g.kind == kTanh && h.kind == kTanh) {
    ForUnitsOf<true>(cell, job, step);
  } else {
    ForUnitsOf<false>(cell, job, step);
  }
}

void Rnn(const Cell& cell, const CellJob& job) {
  ForUnitsOf<false>(cell, job, [](const auto& units) MEMFIT_LAMBDA { units.Rnn(); });
}

void Lstm(const Cell& cell, const CellJob& job) {
  ForUnits(cell, job, [](const auto& units) MEMFIT_LAMBDA { units.Lstm(); });
}

void Gru(const Cell& cell, const CellJob& job) {
  ForUnits(cell, job, [](const auto& units) MEMFIT_LAMBDA { units.Gru(); });
}

void GruReset(const Cell& cell, const CellJob& job) {
  ForUnits(cell, job, [](const auto& units) MEMFIT_LAMBDA { units.GruReset(); });
}

void GruAfterReset(const Cell& cell, const CellJob& job) {
  ForUnits(cell, job, [](const auto& units) MEMFIT_LAMBDA { units.GruAfterReset(); });
}

void FillCellRoutines(CellRoutines* routines) {
  *routines = {MultiplyRow, Rnn, Lstm, Gru, GruReset, GruAfterReset};
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(FillCellRoutines);

CellRoutines FindCellRoutines() {
  CellRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(FillCellRoutines)(&routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
