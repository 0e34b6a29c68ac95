// A helper for the kernels, on any device, that copy the result of a view op (such as Slice,
// Transpose or Reshape) when it cannot stay a view.
#ifndef MEMFIT_KERNELS_VIEW_LAYOUTS_H_
#define MEMFIT_KERNELS_VIEW_LAYOUTS_H_

#include "memfit/graph/op.h"
#include "memfit/planner/call.h"

namespace memfit {

// Returns the layout of each output of a view op within its input. If the input's strides allow no
// such view, as for some Reshapes, the input is first given row-major strides.
inline Layouts ViewedLayouts(Call& call) {
  Types types;
  for (const Operand& output : call.outputs) types.push_back(output.type);
  Operand& input = *call.inputs[0];
  const auto view = [&] {
    return call.op().view({call.attributes(), input.shape(), {input.strides}, types});
  };
  if (std::optional<Layouts> layouts = view()) return *std::move(layouts);
  input.strides = DenseStrides(input.shape());
  return *view();
}

}  // namespace memfit

#endif  // MEMFIT_KERNELS_VIEW_LAYOUTS_H_
