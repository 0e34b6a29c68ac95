// Compiles a call's element-wise stages for the stack machine of grids/map.h.
#ifndef MEMFIT_KERNELS_CUDA_FORMULA_H_
#define MEMFIT_KERNELS_CUDA_FORMULA_H_

#include <functional>
#include <optional>
#include <vector>

#include "memfit/kernels/cuda/launches.h"

namespace memfit::cuda {

// The stage whose result another kernel supplies, and what is still to be added to that.
struct Head {
  int stage = 0;
  std::optional<int> addend;  // An input, such as a bias,
  Strides addend_strides;     // as it is read along the output's axes,
  float addend_scale = 1;
};

struct CompiledFormula {
  // Whether it leaves the head as it is.
  bool idle() const { return formula.length == 1 && formula.program[0].code == Code::kHead; }

  Formula formula;
  std::vector<Slot> slots;
  bool integers = false;
};

// An order in which to visit the output's elements, as the view that it gives of an operand with
// these strides along the output's axes.
using Walk = std::function<View(const Strides&)>;

// Nothing if an op or a type has no instruction, or the machine is too small. That does not depend
// on any strides.
std::optional<CompiledFormula> Compile(const Call& call, const Walk& walk,
                                       const std::optional<Head>& head);

// For a walk with the output's axes in `order`.
std::optional<CompiledFormula> Compile(const Call& call, const AxisOrder& order,
                                       const std::optional<Head>& head = std::nullopt);

// Adds the launch that takes the head's result from the output and finishes it there, if there is
// anything to do. The call must compile.
void AddFinish(const Call& call, const Head& head, std::vector<Piece>& pieces);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_FORMULA_H_
