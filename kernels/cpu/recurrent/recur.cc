// The CPU kernel for Recur. The directions and the sequences of a batch are independent, so threads
// take those first. Threads may also divide the units. Each then keeps its share of the weights in
// its own cache, but all must wait for each other after every step.
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/recurrent/cells.h"
#include "memfit/kernels/cpu/recurrent/state_product.h"

namespace memfit::cpu {
namespace {

using enum Recurrence::Input;

constexpr double kBarrierNanosecondsPerThread = 300;
constexpr double kOperationsPerGate = 25;

// A product of some gates' weights, and the routine that follows it. A step has one or two.
struct Phase {
  int64_t gate_begin, gate_end;
  CellRoutine routine;
};

std::vector<Phase> PhasesOf(const Recurrence& recurrence) {
  const CellRoutines routines = FindCellRoutines();
  if (recurrence.resets_first())
    return {{0, 2, routines.gru_reset}, {2, 3, routines.gru_after_reset}};
  return {{0, recurrence.gates,
           recurrence.kind == CellKind::kLstm  ? routines.lstm
           : recurrence.kind == CellKind::kGru ? routines.gru
                                               : routines.rnn}};
}

class Recur {
 public:
  Recur(const Call& call, const Recurrence& recurrence, ThreadPoolPtr pool)
      : recurrence_(recurrence),
        phases_(PhasesOf(recurrence)),
        product_(call, recurrence),
        pool_(std::move(pool)),
        steps_(call.outputs[0].shape()[0]),
        batch_(call.outputs[0].shape()[1]),
        units_(call.outputs[0].shape()[3]),
        state_floats_(AlignUp(recurrence.directions * batch_ * units_, kMaxLanes)),
        packs_(!call.inputs[kWeights]->constant),
        split_(BestSplit()),
        threaded_(split_.parts() > 1 || (parts() > 1 && pool_->threads() > 1 &&
                                         LaunchTime(split_.time, 2) < 2 * split_.time)) {}

  absl::Status Run(const Launch& launch) const;

  const StateProduct& product() const { return product_; }
  double time() const { return split_.time * (threaded_ ? 1 : parts()); }

  // The workspace has two hidden states, the cell state and the gates' sums; then each part's
  // scratch; and then the packed weights, unless they are constant.
  int64_t scratch_offset() const { return (3 + recurrence_.gates) * state_floats_ * kFloatBytes; }
  int64_t packed_offset() const { return scratch_offset() + parts() * product_.scratch_bytes(); }
  int64_t workspace_bytes() const {
    return packed_offset() + (packs_ ? product_.packed_bytes() : 0);
  }

 private:
  class Pass;

  // Divides one direction's sequences and blocks of units among its share of the threads.
  WorkSplit BestSplit() const {
    const int threads = std::max<int>(pool_->threads() / recurrence_.directions, 1);
    return BestWorkSplit(
        threads, batch_, product_.blocks(), [&](int64_t rows, int64_t blocks, int parts) {
          const double gates = 1.0 * rows * blocks * product_.block_units() * recurrence_.gates;
          const int64_t waits =
              blocks < product_.blocks() ? std::ssize(phases_) * parts * recurrence_.directions : 0;
          return steps_ * (product_.Time(rows, blocks) + VectorTime(gates, kOperationsPerGate) +
                           waits * kBarrierNanosecondsPerThread);
        });
  }

  int parts() const { return recurrence_.directions * split_.parts(); }

  void RunParts(absl::FunctionRef<void(int)> part) const {
    if (threaded_) return pool_->Run(parts(), part);
    for (int i = 0; i < parts(); ++i) part(i);
  }

  Recurrence recurrence_;
  std::vector<Phase> phases_;
  StateProduct product_;
  ThreadPoolPtr pool_;
  int64_t steps_, batch_, units_, state_floats_;
  bool packs_;
  WorkSplit split_;
  bool threaded_;
};

// One launch. Step s reads the hidden state s % 2 and writes the other, so that no thread
// overwrites what another still multiplies.
class Recur::Pass {
 public:
  Pass(const Recur& recur, const Launch& launch)
      : recur_(recur),
        launch_(launch),
        units_(recur.units_),
        gates_(recur.recurrence_.gates),
        directions_(recur.recurrence_.directions),
        lengths_(reinterpret_cast<const int32_t*>(launch.inputs[kLengths])),
        workspace_(launch.workspaces[0]),
        cell_state_(AsFloats(workspace_) + 2 * recur.state_floats_),
        sums_(cell_state_ + recur.state_floats_),
        packed_(recur.packs_ ? workspace_ + recur.packed_offset() : launch.inputs[kWeights]) {}

  int64_t LengthOf(int64_t row) const {
    return lengths_ != nullptr ? lengths_[row] : recur_.steps_;
  }

  void Start() const {
    if (recur_.packs_)
      recur_.product_.Pack(AsFloats(launch_.inputs[kWeights]), workspace_ + recur_.packed_offset());
    const int64_t count = directions_ * recur_.batch_ * units_;
    const auto initialize = [&](float* state, const std::byte* initial) {
      initial != nullptr ? std::copy_n(AsFloats(initial), count, state)
                         : std::fill_n(state, count, 0.0f);
    };
    initialize(HiddenAt(0), launch_.inputs[kInitialHidden]);
    initialize(cell_state_, launch_.inputs[kInitialCell]);
    // An empty sequence never writes the second state, but may be multiplied along with the others.
    if (lengths_ != nullptr) initialize(HiddenAt(1), nullptr);
  }

  // Runs one phase of one step, for one part's sequences and units.
  void Advance(int part, int64_t step, const Phase& phase) const {
    const int64_t direction = part / recur_.split_.parts();
    auto [begin, end, block_begin, block_end] = recur_.split_.ShardOf(part % recur_.split_.parts());
    while (begin < end && step >= LengthOf(begin)) ++begin;
    while (begin < end && step >= LengthOf(end - 1)) --end;
    const StateProduct& product = recur_.product_;
    const int64_t first = block_begin * product.block_units();
    const int64_t count = std::min(block_end * product.block_units(), units_) - first;
    for (int64_t row = begin; row < end; ++row) {
      if (step < LengthOf(row)) PrefetchProjected(phase, direction, step, row, first, count);
    }
    const int64_t state = StateOffset(direction, begin);
    product.Multiply(
        launch_,
        {.packed = packed_,
         .direction = direction,
         .gate_begin = phase.gate_begin,
         .gate_end = phase.gate_end,
         .block_begin = block_begin,
         .block_end = block_end,
         .backwards = step % 2 == 1,
         .rows = end - begin,
         .states = (phase.gate_begin == 0 ? HiddenAt(step) : cell_state_) + state,
         .sums = sums_ + state * gates_,
         .scratch = workspace_ + recur_.scratch_offset() + part * product.scratch_bytes()});
    for (int64_t row = begin; row < end; ++row) {
      if (step < LengthOf(row)) ApplyGates(phase, direction, step, row, first, count);
    }
  }

  // Writes the last states, and the zeros after each sequence's end.
  void Finish() const {
    for (int64_t row = 0; row < recur_.batch_; ++row) {
      const int64_t length = LengthOf(row);
      for (int64_t position = length; position < recur_.steps_; ++position) {
        std::fill_n(AsFloats(launch_.outputs[0]) + OutputOffset(position, row, 0),
                    directions_ * units_, 0.0f);
      }
      for (size_t output = 1; output < launch_.outputs.size(); ++output) {
        const float* const from = output == 1 ? HiddenAt(length) : cell_state_;
        for (int64_t direction = 0; direction < directions_; ++direction) {
          const int64_t state = StateOffset(direction, row);
          float* const to = AsFloats(launch_.outputs[output]) + state;
          length > 0 ? std::copy_n(from + state, units_, to) : std::fill_n(to, units_, 0.0f);
        }
      }
    }
  }

 private:
  // A long sequence's projected inputs do not fit in the cache, so they arrive during the product.
  void PrefetchProjected(const Phase& phase, int64_t direction, int64_t step, int64_t row,
                         int64_t first, int64_t count) const {
    const int64_t position = recur_.recurrence_.PositionAt(direction, step, LengthOf(row));
    const float* const projected = AsFloats(launch_.inputs[kProjected]) +
                                   OutputOffset(position, row, direction) * gates_ + first;
    for (int64_t gate = phase.gate_begin; gate < phase.gate_end; ++gate) {
      for (int64_t i = 0; i < count; i += kMaxLanes)
        __builtin_prefetch(projected + gate * units_ + i, 0, 2);
    }
  }

  void ApplyGates(const Phase& phase, int64_t direction, int64_t step, int64_t row, int64_t first,
                  int64_t count) const {
    const int64_t position = recur_.recurrence_.PositionAt(direction, step, LengthOf(row));
    const int64_t state = StateOffset(direction, row),
                  output = OutputOffset(position, row, direction);
    const float* const peepholes = AsFloats(launch_.inputs[kPeepholes]);
    const CellJob job = {
        .count = count,
        .gate_stride = units_,
        .projected = AsFloats(launch_.inputs[kProjected]) + output * gates_ + first,
        .sums = sums_ + state * gates_ + first,
        .peepholes = peepholes != nullptr ? peepholes + direction * 3 * units_ + first : nullptr,
        .hidden = HiddenAt(step) + state + first,
        .next_hidden = HiddenAt(step + 1) + state + first,
        .cell_state = cell_state_ + state + first};
    phase.routine(recur_.recurrence_.cells[direction], job);
    if (phase.gate_end == gates_)
      std::copy_n(job.next_hidden, count, AsFloats(launch_.outputs[0]) + output + first);
  }

  float* HiddenAt(int64_t step) const {
    return AsFloats(workspace_) + step % 2 * recur_.state_floats_;
  }

  int64_t StateOffset(int64_t direction, int64_t row) const {
    return (direction * recur_.batch_ + row) * units_;
  }

  int64_t OutputOffset(int64_t position, int64_t row, int64_t direction) const {
    return ((position * recur_.batch_ + row) * directions_ + direction) * units_;
  }

  const Recur& recur_;
  const Launch& launch_;
  const int64_t units_, gates_, directions_;
  const int32_t* const lengths_;
  std::byte* const workspace_;
  float *const cell_state_, *const sums_;
  const std::byte* const packed_;
};

absl::Status Recur::Run(const Launch& launch) const {
  const Pass pass(*this, launch);
  int64_t longest = 0;
  for (int64_t row = 0; row < batch_; ++row) {
    MEMFIT_RETURN_IF_ERROR(CheckSequenceLength(pass.LengthOf(row), steps_));
    longest = std::max(longest, pass.LengthOf(row));
  }
  const auto for_each_phase = [&](const auto& visit) {
    for (int64_t step = 0; step < longest; ++step) {
      for (const Phase& phase : phases_) visit(step, phase);
    }
  };
  pass.Start();
  if (split_.column_parts > 1) {
    for_each_phase([&](int64_t step, const Phase& phase) {
      RunParts([&](int part) { pass.Advance(part, step, phase); });
    });
  } else {
    RunParts([&](int part) {
      for_each_phase([&](int64_t step, const Phase& phase) { pass.Advance(part, step, phase); });
    });
  }
  pass.Finish();
  return absl::OkStatus();
}

}  // namespace

Choice ChooseRecur(Call& call, const ThreadPoolPtr& pool) {
  const Operand& weights = *call.inputs[kWeights];
  const absl::StatusOr<Recurrence> recurrence = Recurrence::Read(call.attributes());
  if (!recurrence.ok() || !IsPlainOrConstant(weights) ||
      (IsByte(weights.type.dtype) && weights.shape()[2] > StateProduct::kMaxQuantizedUnits)) {
    return std::nullopt;
  }
  for (std::optional<Operand>& input : call.inputs) {
    if (input) input->strides = DenseStrides(input->shape());
  }
  for (Operand& output : call.outputs) output.strides = DenseStrides(output.shape());
  const auto recur = std::make_shared<const Recur>(call, *recurrence, pool);
  KernelChoice choice = Ready(IsByte(weights.type.dtype) ? "cpu/recur_int8" : "cpu/recur",
                              [recur](const Launch& launch) { return recur->Run(launch); });
  choice.nanoseconds = recur->time();
  choice.workspaces.push_back({recur->workspace_bytes()});
  if (weights.constant) recur->product().PackOnce(pool, choice);
  return choice;
}

}  // namespace memfit::cpu
