// Compiles a call's element-wise stages into a Formula, a program for the stack machine of
// grids/map.h. The formula is either a whole element-wise step, or the epilogue of a matrix product
// or a convolution.
#ifndef MEMFIT_KERNELS_CUDA_FORMULA_H_
#define MEMFIT_KERNELS_CUDA_FORMULA_H_

#include <functional>
#include <optional>
#include <vector>

#include "memfit/kernels/cuda/launches.h"

namespace memfit::cuda {

// The head of an epilogue is the stage whose result another kernel computes. The formula starts
// from that result, and adds `addend_scale` times the addend, if there is one.
struct Head {
  int stage = 0;
  std::optional<int> addend;  // The index of an input, such as a bias.
  Strides addend_strides;     // The addend's strides along the output's axes.
  float addend_scale = 1;
};

struct CompiledFormula {
  // Whether the formula returns the head's result unchanged.
  bool is_identity() const { return formula.length == 1 && formula.program[0].code == Code::kHead; }

  Formula formula;
  std::vector<Slot> slots;
  bool integers = false;  // Whether it computes in int64 and not in float32.
};

// An iteration order over the output's elements. Given an operand's strides along the output's
// axes, it returns the View that reads the operand in that order.
using Walk = std::function<View(const Strides&)>;

// Returns nullopt if an op or a type is not supported, or if the formula exceeds the machine's
// limits on instructions, operands or stack depth. Whether it does so never depends on strides.
std::optional<CompiledFormula> Compile(const Call& call, const Walk& walk,
                                       const std::optional<Head>& head);

// The same, for iterating over the output's axes in `order`, outermost first.
std::optional<CompiledFormula> Compile(const Call& call, const AxisOrder& order,
                                       const std::optional<Head>& head = std::nullopt);

// Appends the launch that applies the epilogue in place to the head's result in the output, unless
// the epilogue is the identity. The call must compile.
void AddEpilogue(const Call& call, const Head& head, std::vector<GpuLaunch>& launches);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_FORMULA_H_
