// The functions with which CudaTarget chooses a GPU kernel for a Call, one for each family of ops.
// Each sets the strides that it wants of the operands. It may return nullopt because of the call's
// types, attributes or sizes, but never because of its strides. It can assume that at least one
// output is not empty.
#ifndef MEMFIT_KERNELS_CUDA_KERNELS_H_
#define MEMFIT_KERNELS_CUDA_KERNELS_H_

#include <algorithm>
#include <optional>

#include "memfit/kernels/cuda/launches.h"

namespace memfit::cuda {

// The number of multiprocessors of an H100. Planning does not query the GPU, so work is divided for
// this many on every GPU.
inline constexpr int64_t kProcessors = 132;

struct Settings {
  // Lets cuBLASLt and cuDNN round float32 operands to TF32's ten bits of mantissa.
  bool tf32 = false;
};

using Choice = std::optional<KernelChoice>;

// These take any element type.
Choice ChooseViewCopy(Call& call, const Settings& settings);
Choice ChooseConcat(Call& call, const Settings& settings);
Choice ChoosePad(Call& call, const Settings& settings);
// An index picks a whole slice of the data if `slices` is set, and otherwise one element.
Choice ChooseGather(Call& call, const Settings& settings, bool slices);

Choice ChooseElementwise(Call& call, const Settings& settings);

// These require that the first input and the first stage are float32 or float16.
Choice ChooseResample(Call& call, const Settings& settings);
Choice ChooseRows(Call& call, const Settings& settings, Rows::Kind kind);
Choice ChooseAttend(Call& call, const Settings& settings);
Choice ChoosePooling(Call& call, const Settings& settings, bool averages);
Choice ChooseConvolution(Call& call, const Settings& settings, bool transposed);
Choice ChooseGemm(Call& call, const Settings& settings);

// Appends the launches that fill `padded`, at `to`, with the one element at `filler` (or zeros if
// that is null), and then copy the step's first input into it.
void AddPadding(const Operand& input, const Ints& pads, Slot filler, const Operand& padded, Slot to,
                std::vector<GpuLaunch>& launches);

inline Precision PrecisionOf(const Call& call, const Settings& settings) {
  if (call.stages[0].dtype == DType::kFloat16) return Precision::kFloat16;
  return settings.tf32 ? Precision::kTf32 : Precision::kFloat32;
}

// The bytes of workspace to give a library: `wanted`, limited to the call's `room`, and rounded
// down to kAlignment.
inline int64_t ClampWorkspace(int64_t wanted, int64_t room) {
  return std::clamp<int64_t>(room, 0, wanted) / kAlignment * kAlignment;
}

inline Slot AddWorkspace(int64_t bytes, GpuStep& step) {
  if (bytes == 0) return {};
  step.workspaces.push_back({bytes, kAlignment});
  return WorkspaceSlot(step.workspaces.size() - 1);
}

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_KERNELS_H_
