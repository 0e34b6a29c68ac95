// The settings of Recur, which is the sequential part of an RNN, a GRU or an LSTM. Its definition
// and its kernels all read its attributes through this.
#ifndef MEMFIT_GRAPH_OPS_RECURRENT_RECURRENCE_H_
#define MEMFIT_GRAPH_OPS_RECURRENT_RECURRENCE_H_

#include <array>
#include <cmath>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "memfit/graph/attributes.h"

namespace memfit {

enum class CellKind : uint8_t { kRnn, kGru, kLstm };

struct Activation {
  enum class Kind : uint8_t {
    kAffine,
    kElu,
    kHardSigmoid,
    kLeakyRelu,
    kRelu,
    kScaledTanh,
    kSigmoid,
    kSoftplus,
    kSoftsign,
    kTanh,
    kThresholdedRelu,
  };

  Kind kind = Kind::kTanh;
  float alpha = 0, beta = 0;
};

// How one direction turns the sums of its gates into its next state. The gates are in ONNX's order:
// update, reset and candidate for a GRU; input, output, forget and candidate for an LSTM.
struct Cell {
  std::array<Activation, 3> activations;  // ONNX's f, g and h, or as many as the kind uses.
  float clip = INFINITY;                  // The largest magnitude of a gate's sum.
  bool input_forget = false;
};

struct Recurrence {
  // Recur's inputs. Its outputs are the hidden state of every step, [steps, batch, directions,
  // units], and then the last hidden and cell states, which have the shapes of the initial ones.
  enum Input : uint8_t {
    kProjected,      // [steps, batch, directions * gates * units]: the inputs' share of each gate's
                     // sum.
    kWeights,        // [directions, gates * units, units]
    kBias,           // [directions, gates * units], added to the product with the weights.
    kLengths,        // [batch]
    kInitialHidden,  // [directions, batch, units]
    kInitialCell,    // [directions, batch, units]
    kPeepholes,      // [directions, 3 * units]
    // 8-bit weights have these two, each of [directions, gates * units]. Each hidden state is then
    // quantised as by DynamicQuantizeLinear before it is multiplied.
    kScale,
    kZeroPoint,
  };

  static absl::StatusOr<Recurrence> Read(const Attributes& attributes);

  // Whether a GRU's reset gate scales the hidden state before its product with the weights.
  bool resets_first() const { return kind == CellKind::kGru && !linear_before_reset; }

  // The position in a sequence of `length` elements that a direction reads at `step`.
  int64_t PositionAt(int64_t direction, int64_t step, int64_t length) const {
    return reverse || direction == 1 ? length - 1 - step : step;
  }

  CellKind kind = CellKind::kRnn;
  int64_t gates = 1, directions = 1;
  bool reverse = false;
  bool linear_before_reset = false;
  std::array<Cell, 2> cells;  // By direction.
};

// Checks one element of sequence_lens.
absl::Status CheckSequenceLength(int64_t length, int64_t steps);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_RECURRENT_RECURRENCE_H_
