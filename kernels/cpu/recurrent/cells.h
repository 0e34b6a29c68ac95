// The SIMD inner loops of Recur: the product of one hidden state with a panel of weights, and the
// gates of each kind of cell. They are picked for the processor at run time.
#ifndef MEMFIT_KERNELS_CPU_RECURRENT_CELLS_H_
#define MEMFIT_KERNELS_CPU_RECURRENT_CELLS_H_

#include <cstdint>

#include "memfit/graph/ops/recurrent/recurrence.h"

namespace memfit::cpu {

// One step of `count` consecutive units of one sequence. Each pointer is to the first such unit.
struct CellJob {
  int64_t count = 0;
  int64_t gate_stride = 0;           // For the three arrays that follow.
  const float* projected = nullptr;  // The input's share of each gate's sum.
  const float* sums = nullptr;       // The hidden state's share.
  const float* peepholes = nullptr;  // Null for none.
  const float* hidden = nullptr;
  float* next_hidden = nullptr;
  float* cell_state = nullptr;  // Updated in place.
};

using CellRoutine = void (*)(const Cell&, const CellJob&);

struct CellRoutines {
  // Stores `bias`, which may be null, plus `x` times a dense panel of `depth` rows. The panel's
  // rows are read in whole vectors.
  void (*multiply_row)(const float* x, const float* panel, int64_t depth, int64_t columns,
                       const float* bias, float* sums);

  CellRoutine rnn, lstm;
  CellRoutine gru;  // With linear_before_reset.

  // The two halves of any other GRU's step. The first stores the reset gate times the hidden state
  // in `cell_state`. The second takes the candidate's sum of that.
  CellRoutine gru_reset, gru_after_reset;
};

CellRoutines FindCellRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_RECURRENT_CELLS_H_
