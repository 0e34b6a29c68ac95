// In-place execution, the first aliasing pass of buffer assignment: lets a result overwrite an
// input that nothing reads afterwards.
#ifndef MEMFIT_PLANNER_BUFFERS_IN_PLACE_H_
#define MEMFIT_PLANNER_BUFFERS_IN_PLACE_H_

#include "memfit/planner/buffers/buffer_assignment.h"

namespace memfit {

// Whether the step's kernel may overwrite that input, and the input has the output's type and
// layout, so that in a shared storage each element would replace the one with the same index.
bool LiesInPlace(const BufferAssignment& assignment, StepId step, int input);

// Merges a step's output storage with an input storage of the same size that the step uses last,
// where LiesInPlace holds. Linear in the plan.
void ShareInPlace(BufferAssignment& assignment);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_IN_PLACE_H_
