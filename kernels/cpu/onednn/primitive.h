// Turns a oneDNN primitive into a kernel whose scratchpad is a planned workspace.
#ifndef MEMFIT_KERNELS_CPU_ONEDNN_PRIMITIVE_H_
#define MEMFIT_KERNELS_CPU_ONEDNN_PRIMITIVE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memfit/kernels/cpu/common/kernels.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace memfit::cpu {

using Dims = dnnl::memory::dims;
using Desc = dnnl::memory::desc;

inline Dims ToDims(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }

// Describe a float32 tensor, with these strides or in the layout that the primitive prefers.
Desc DescOf(const Shape& shape, const Strides& strides);
Desc AnyLayout(const Shape& shape);

// Returns the CPU engine. It also tells oneDNN how many threads will run the primitives that the
// calling thread creates.
const dnnl::engine& EngineFor(const ThreadPool& pool);

// Returns attributes that ask for strict float32 arithmetic and a scratchpad that memfit provides.
dnnl::primitive_attr BaseAttributes();

struct Primitive {
  struct Input {
    int argument = 0;  // DNNL_ARG_SRC and the like.
    int input = 0;     // The index among the call's inputs.
    Desc desc;
  };

  dnnl::primitive_desc desc;
  std::vector<Input> inputs;

  // Weights that are row-major as `desc` says, and that the primitive wants in its own layout.
  // Constant ones are packed once, and others are reordered into a workspace by each launch.
  std::optional<Input> weights;

  // Optional. Runs after the primitive, to correct results where oneDNN differs from the op.
  std::function<void(const Launch&)> fixup;
};

KernelChoice ChoiceFor(const Primitive& primitive, const Call& call, const ThreadPoolPtr& pool);

// Runs a chooser on a copy of the call. If oneDNN has no such primitive, it declines and leaves the
// call unchanged.
Choice Attempt(Call& call, absl::FunctionRef<Choice(Call&)> choose);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ONEDNN_PRIMITIVE_H_
