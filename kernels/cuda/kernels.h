// The choosers of the GPU's kernels. Each sets the strides that it wants, or declines the call for
// its types, attributes or sizes, never for its strides. Not all of the call's outputs are empty.
#ifndef MEMFIT_KERNELS_CUDA_KERNELS_H_
#define MEMFIT_KERNELS_CUDA_KERNELS_H_

#include <algorithm>
#include <optional>

#include "memfit/kernels/cuda/pieces.h"

namespace memfit::cuda {

// Those of an H100. Planning asks the GPU nothing, so work is cut for so many on any.
inline constexpr int64_t kProcessors = 132;

struct Settings {
  // Lets cuBLASLt and cuDNN round float32 operands to TF32's ten bits of mantissa.
  bool tf32 = false;
};

using Choice = std::optional<KernelChoice>;

// Any element type.
Choice ChooseViewCopy(Call& call, const Settings& settings);
Choice ChooseConcat(Call& call, const Settings& settings);
Choice ChoosePad(Call& call, const Settings& settings);
Choice ChooseGather(Call& call, const Settings& settings);

Choice ChooseElementwise(Call& call, const Settings& settings);

// The first input and the first stage are float32 or float16.
Choice ChooseResample(Call& call, const Settings& settings);
Choice ChooseRows(Call& call, const Settings& settings);
Choice ChooseAttend(Call& call, const Settings& settings);
Choice ChoosePooling(Call& call, const Settings& settings);
Choice ChooseConvolution(Call& call, const Settings& settings);
Choice ChooseProduct(Call& call, const Settings& settings);

// Fills `padded` from the one element in `filler`, or with zeros, and copies the first input in.
void AddPadding(const Operand& input, const Ints& pads, Slot filler, const Operand& padded, Slot to,
                std::vector<Piece>& pieces);

inline Precision PrecisionOf(const Call& call, const Settings& settings) {
  if (call.stages[0].dtype == DType::kFloat16) return Precision::kFloat16;
  return settings.tf32 ? Precision::kTf32 : Precision::kFloat32;
}

// The workspace to reserve for a library: what it could use, if the call has room for that.
inline int64_t Afford(int64_t wanted, int64_t room) {
  return std::clamp<int64_t>(room, 0, wanted) / kAlignment * kAlignment;
}

inline Slot AddWorkspace(int64_t bytes, Pieces& step) {
  if (bytes == 0) return {};
  step.workspaces.push_back({bytes, kAlignment});
  return WorkspaceSlot(step.workspaces.size() - 1);
}

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_KERNELS_H_
