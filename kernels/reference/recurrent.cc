// The reference kernel for Recur.
#include <algorithm>
#include <cmath>

#include "memfit/base/status.h"
#include "memfit/graph/ops/recurrent/recurrence.h"
#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

using enum Recurrence::Input;

// The rows of the workspace: the two states, the operand of a product, and at most four gates'
// sums.
constexpr int64_t kWorkspaceRows = 7;

Real Activate(const Activation& activation, Real x) {
  using enum Activation::Kind;
  const auto [kind, alpha, beta] = activation;
  switch (kind) {
    case kAffine:
      return alpha * x + beta;
    case kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case kHardSigmoid:
      return std::clamp<Real>(alpha * x + beta, 0, 1);
    case kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case kRelu:
      return x < 0 ? 0 : x;
    case kScaledTanh:
      return alpha * std::tanh(beta * x);
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kSoftplus:
      return std::max<Real>(x, 0) + std::log1p(std::exp(-std::abs(x)));
    case kSoftsign:
      return x / (1 + std::abs(x));
    case kTanh:
      return std::tanh(x);
    case kThresholdedRelu:
      return x > alpha ? x : 0;
  }
  return x;
}

// Replaces each number by the one that it stands for after DynamicQuantizeLinear.
void RoundToBytes(std::span<Real> numbers) {
  float low = 0, high = 0;
  for (const Real x : numbers) {
    low = std::min<float>(low, x);
    high = std::max<float>(high, x);
  }
  const float step = (high - low) / 255, scale = step == 0 ? 1 : step;
  const auto saturate = [](float x) { return std::fmin(std::fmax(x, 0.0f), 255.0f); };
  const float zero = saturate(std::nearbyint(-low / scale));
  for (Real& x : numbers)
    x = Real{scale} * (saturate(std::nearbyint(static_cast<float>(x) / scale) + zero) - zero);
}

// One sequence of the batch, in one direction.
class Sequence {
 public:
  Sequence(const Job& job, const Recurrence& recurrence, int64_t direction, int64_t row)
      : job_(job),
        recurrence_(recurrence),
        direction_(direction),
        row_(row),
        units_(job.in(kWeights).shape()[2]),
        hidden_(reinterpret_cast<Real*>(job.launch.workspaces[0])),
        cell_(hidden_ + units_),
        operand_(cell_ + units_),
        sums_(operand_ + units_) {}

  void Run(int64_t length) {
    for (int64_t unit = 0; unit < units_; ++unit) {
      hidden_[unit] = length > 0 ? OrZero(kInitialHidden, {direction_, row_, unit}) : 0;
      cell_[unit] = length > 0 ? OrZero(kInitialCell, {direction_, row_, unit}) : 0;
    }
    for (int64_t step = 0; step < job_.out().shape()[0]; ++step) {
      const bool padding = step >= length;
      position_ = padding ? step : recurrence_.PositionAt(direction_, step, length);
      if (!padding) Step();
      for (int64_t unit = 0; unit < units_; ++unit)
        job_.out().Set({position_, row_, direction_, unit}, padding ? 0 : hidden_[unit]);
    }
    for (size_t output = 1; output < job_.call.outputs.size(); ++output) {
      for (int64_t unit = 0; unit < units_; ++unit)
        job_.out(output).Set({direction_, row_, unit}, (output == 1 ? hidden_ : cell_)[unit]);
    }
  }

 private:
  void Step() {
    std::copy_n(hidden_, units_, operand_);
    Multiply(0, recurrence_.resets_first() ? 2 : recurrence_.gates);
    if (recurrence_.resets_first()) {
      for (int64_t unit = 0; unit < units_; ++unit)
        operand_[unit] = Gate(0, Sum(1, unit)) * hidden_[unit];
      Multiply(2, 3);
    }
    for (int64_t unit = 0; unit < units_; ++unit) {
      hidden_[unit] = recurrence_.kind == CellKind::kLstm  ? Lstm(unit)
                      : recurrence_.kind == CellKind::kGru ? Gru(unit)
                                                           : Gate(0, Sum(0, unit));
    }
  }

  // Sets the sums of the gates [begin, end) to their bias plus the operand times their weights.
  void Multiply(int64_t begin, int64_t end) {
    if (job_.has(kScale)) RoundToBytes(std::span(operand_, units_));
    const Elements weights = job_.in(kWeights);
    for (int64_t i = begin * units_; i < end * units_; ++i) {
      const Real scale = job_.has(kScale) ? job_.in(kScale)[{direction_, i}] : 1,
                 zero = OrZero(kZeroPoint, {direction_, i});
      sums_[i] = OrZero(kBias, {direction_, i});
      for (int64_t k = 0; k < units_; ++k)
        sums_[i] += operand_[k] * (weights[{direction_, i, k}] - zero) * scale;
    }
  }

  Real Gru(int64_t unit) const {
    const Real update = Gate(0, Sum(0, unit));
    const Real reset = recurrence_.resets_first() ? 1 : Gate(0, Sum(1, unit));
    const Real candidate = Gate(1, Projected(2, unit) + reset * sums_[2 * units_ + unit]);
    return (1 - update) * candidate + update * hidden_[unit];
  }

  Real Lstm(int64_t unit) {
    const auto gate = [&](int64_t index) {
      const Real peeped =
          job_.has(kPeepholes)
              ? job_.in(kPeepholes)[{direction_, index * units_ + unit}] * cell_[unit]
              : 0;
      return Gate(0, Sum(index, unit) + peeped);
    };
    const Real input = gate(0), forget = settings().input_forget ? 1 - input : gate(2);
    cell_[unit] = forget * cell_[unit] + input * Gate(1, Sum(3, unit));
    return gate(1) * Activate(settings().activations[2], cell_[unit]);
  }

  const Cell& settings() const { return recurrence_.cells[direction_]; }

  Real Gate(int activation, Real sum) const {
    return Activate(settings().activations[activation],
                    std::clamp<Real>(sum, -settings().clip, settings().clip));
  }

  Real Projected(int64_t gate, int64_t unit) const {
    const int64_t column = (direction_ * recurrence_.gates + gate) * units_ + unit;
    return job_.in(kProjected)[{position_, row_, column}];
  }

  Real Sum(int64_t gate, int64_t unit) const {
    return Projected(gate, unit) + sums_[gate * units_ + unit];
  }

  Real OrZero(int input, const Index& index) const {
    return job_.has(input) ? job_.in(input)[index] : 0;
  }

  const Job& job_;
  const Recurrence& recurrence_;
  const int64_t direction_, row_, units_;
  Real *const hidden_, *const cell_, *const operand_, *const sums_;
  int64_t position_ = 0;
};

absl::Status Recur(const Job& job) {
  MEMFIT_ASSIGN_OR_RETURN(const Recurrence recurrence, Recurrence::Read(job.attributes()));
  const int64_t steps = job.out().shape()[0], batch = job.out().shape()[1];
  if (steps == 0 && job.call.outputs.size() == 1) return absl::OkStatus();
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t length =
        job.has(kLengths) ? static_cast<int64_t>(job.in(kLengths)[{row}]) : steps;
    MEMFIT_RETURN_IF_ERROR(CheckSequenceLength(length, steps));
    for (int64_t direction = 0; direction < recurrence.directions; ++direction)
      Sequence(job, recurrence, direction, row).Run(length);
  }
  return absl::OkStatus();
}

int64_t WorkspaceBytes(const Call& call) {
  return kWorkspaceRows * call.inputs[kWeights]->shape()[2] * sizeof(Real);
}

}  // namespace

std::vector<Entry> RecurrentKernels() { return {{"Recur", Recur, WorkspaceBytes}}; }

}  // namespace memfit::reference
