// Describes one step of a plan on the GPU as a list of launches. The functions of kernels.h build
// the list during planning, when no address is known. ChoiceOf turns it into a kernel that looks up
// the addresses and enqueues the launches at run time.
#ifndef MEMFIT_KERNELS_CUDA_LAUNCHES_H_
#define MEMFIT_KERNELS_CUDA_LAUNCHES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "memfit/kernels/cuda/gpu_stream.h"
#include "memfit/planner/target.h"

namespace memfit::cuda {

// A symbolic address: a byte offset into one of the step's inputs, outputs or workspaces, or the
// stream's Fault. The default is a null pointer.
struct Slot {
  enum class From : uint8_t { kNowhere, kInput, kOutput, kWorkspace, kFault };

  // The address `elements` elements of `dtype` after this one.
  Slot Plus(int64_t elements, DType dtype) const {
    return {from, index, offset + elements * ByteWidth(dtype)};
  }

  From from = From::kNowhere;
  int index = 0;
  int64_t offset = 0;
};

inline Slot InputSlot(int index) { return {Slot::From::kInput, index}; }
inline Slot OutputSlot(int index = 0) { return {Slot::From::kOutput, index}; }
inline Slot WorkspaceSlot(int index) { return {Slot::From::kWorkspace, index}; }

// One launch: of our own kernel, a cuBLASLt product or a cuDNN convolution.
struct GpuLaunch {
  std::variant<Grid, Gemm, Convolution> work;
  std::vector<Slot> slots;  // Any further addresses are null.
};

// The launches of one step, and what the planner needs to know about them.
struct GpuStep {
  std::string name;
  std::vector<GpuLaunch> launches;
  // Launches that compute the whole step instead, if a library declines one of `launches`.
  std::vector<GpuLaunch> fallback;
  std::vector<Workspace> workspaces;
  std::vector<int> may_overwrite;
  // The count of multiplications and additions, for a step that may be compute-bound.
  double operations = 0;
  // If set, replaces the estimate from bytes and `operations`.
  std::optional<double> nanoseconds;
};

// Returns the kernel that enqueues `step`, with a rough time for a GPU of the A100's class.
KernelChoice ChoiceOf(GpuStep step, const Call& call);

// Returns the View that iterates over the axes of `shape` that are listed in `order`, outermost
// first. The index of any other axis stays at zero.
View ViewOf(const Shape& shape, const Strides& strides, const AxisOrder& order);

// Gives the call's output dense strides in `order`, unless its strides are fixed. Returns the
// order of the axes that it then has, which is the one to iterate in.
AxisOrder LayOutput(Call& call, const AxisOrder& order);

// Whether the call's first stage is given this optional input.
inline bool Has(const Call& call, size_t input) {
  return input < call.stages[0].arguments.size() && call.inputs[input];
}

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_LAUNCHES_H_
