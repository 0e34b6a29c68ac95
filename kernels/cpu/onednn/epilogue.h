// The element-wise stages behind a convolution or a product, as oneDNN's post-ops.
//
// They differ from the ops on their own in two cases: Relu, Clip and HardSigmoid turn NaN into one
// of their bounds, and Gelu turns infinity into NaN.
#ifndef MEMFIT_KERNELS_CPU_ONEDNN_EPILOGUE_H_
#define MEMFIT_KERNELS_CPU_ONEDNN_EPILOGUE_H_

#include "absl/functional/function_ref.h"
#include "memfit/kernels/cpu/onednn/primitive.h"

namespace memfit::cpu {

// Whether they are a chain of ops that oneDNN's generated code applies. Another operand must be a
// constant number, have the output's shape, or vary only along the output's `channel_axis`.
bool HasEpilogue(const Call& call, int channel_axis);

// Gives those operands the output's layout, adds them to `primitive`, and returns the attributes
// with the post-ops. `output` is the call's output as the primitive sees it, with its channels on
// `channel_axis`.
dnnl::primitive_attr AddEpilogue(Call& call, const Desc& output, int channel_axis,
                                 Primitive& primitive);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ONEDNN_EPILOGUE_H_
