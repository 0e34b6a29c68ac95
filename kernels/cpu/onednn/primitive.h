// Turns a oneDNN primitive into a kernel whose scratchpad is a planned workspace.
#ifndef MEMFIT_KERNELS_CPU_ONEDNN_PRIMITIVE_H_
#define MEMFIT_KERNELS_CPU_ONEDNN_PRIMITIVE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memfit/kernels/cpu/kernels.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace memfit::cpu {

using Dims = dnnl::memory::dims;
using Desc = dnnl::memory::desc;

inline Dims ToDims(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }

// A float32 tensor with these strides, or in the layout that the primitive likes best.
Desc DescOf(const Shape& shape, const Strides& strides);
Desc AnyLayout(const Shape& shape);

// Also tells oneDNN, for this thread, how many threads the primitives that it makes will get.
const dnnl::engine& EngineFor(const ThreadPool& pool);

// Strict float32, with the scratchpad left to us.
dnnl::primitive_attr BaseAttributes();

struct Primitive {
  struct Input {
    int argument = 0;  // DNNL_ARG_SRC and the like.
    int input = 0;     // Of the call.
    Desc desc;
  };

  dnnl::primitive_desc desc;
  std::vector<Input> inputs;

  // Weights that are row-major as `desc` says, and that the primitive wants in its own layout.
  // Constant ones are packed once, and others are reordered into a workspace by each launch.
  std::optional<Input> weights;

  // Runs after the primitive, where its result is not quite the op's.
  std::function<void(const Launch&)> mend;
};

KernelChoice ChoiceFor(const Primitive& primitive, const Call& call, const Pool& pool);

// Runs a chooser on a copy of the call. If oneDNN has no such primitive, declines.
Choice Attempt(Call& call, absl::FunctionRef<Choice(Call&)> choose);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ONEDNN_PRIMITIVE_H_
