// The tuned kernels. Each chooser may decline a call, and leaves it unchanged if it does.
// One that cannot keep a pinned output's strides sets dense ones.
#ifndef MEMFIT_KERNELS_CPU_KERNELS_H_
#define MEMFIT_KERNELS_CPU_KERNELS_H_

#include <memory>
#include <optional>

#include "memfit/kernels/cpu/panels.h"
#include "memfit/kernels/cpu/thread_pool.h"
#include "memfit/kernels/recipe.h"
#include "memfit/planner/target.h"

namespace memfit::cpu {

// Kernels share it, so that it lives as long as they do.
using Pool = std::shared_ptr<ThreadPool>;
using Choice = std::optional<KernelChoice>;

// Any element type.
Choice ChooseViewCopy(Call& call, const Pool& pool);
Choice ChooseConcat(Call& call, const Pool& pool);
Choice ChoosePad(Call& call, const Pool& pool);
Choice ChooseGather(Call& call, const Pool& pool);

// Any element type, with no empty operand.
Choice ChooseGatherByIndices(Call& call, const Pool& pool);
Choice ChooseScatter(Call& call, const Pool& pool);
Choice ChooseFindTrue(Call& call, const Pool& pool);
Choice ChooseIntegerSum(Call& call, const Pool& pool);  // Of int64, as NonZero counts.
Choice ChooseTrilu(Call& call, const Pool& pool);
Choice ChooseRange(Call& call, const Pool& pool);  // Of float32 or int64.

// Float32 and bool, and casts from and to float16.
bool CanFuseElementwise(const Call& call);
Choice ChooseElementwise(Call& call, const Pool& pool);

// Float32, with no empty operand.
Choice ChooseResample(Call& call, const Pool& pool);
Choice ChooseArg(Call& call, const Pool& pool);
Choice ChooseCumSum(Call& call, const Pool& pool);
Choice ChooseTopK(Call& call, const Pool& pool);
Choice ChooseReduce(Call& call, const Pool& pool);
Choice ChooseSoftmax(Call& call, const Pool& pool);
Choice ChooseRowNorm(Call& call, const Pool& pool);
Choice ChooseAttend(Call& call, const Pool& pool);
bool CanFuseEpilogue(const Call& call);
Choice ChooseMatMul(Call& call, const Pool& pool);
bool CanFuseIntoConvolution(const Call& call);
Choice ChooseConvolution(Call& call, const Pool& pool);
bool CanFuseIntoPooling(const Call& call);
Choice ChoosePooling(Call& call, const Pool& pool);

// For a convolution whose layouts are settled.
KernelChoice ChooseDepthwise(const Call& call, const Pool& pool);

// For a pool of one output whose window is covered. It declines all but a MaxPool of wide planes.
Choice ChoosePoolOfPlanes(const Call& call, const Pool& pool);

// For windows of three dimensions or very many taps, and for weights that are not constant.
Choice ChooseOneDnnConvolution(Call& call, const Pool& pool);
Choice ChooseOneDnnPooling(Call& call, const Pool& pool);

// Holds memfit's own kernels to what ONEDNN_MAX_CPU_ISA allows, so that one setting serves all.
void KeepToOneDnnInstructionSet();

// The choice of a kernel that is an object with a const `Run(launch)`. All launches share it.
template <typename Runner>
KernelChoice Running(std::string name, Runner runner) {
  return Ready(std::move(name),
               [shared = std::make_shared<const Runner>(std::move(runner))](const Launch& launch) {
                 shared->Run(launch);
                 return absl::OkStatus();
               });
}

// For one that also tells its `time`, its `workspace_bytes` and which inputs are `overwritable`.
template <typename Runner>
KernelChoice RunningWithCosts(std::string name, Runner runner) {
  const double time = runner.time();
  const int64_t workspace_bytes = runner.workspace_bytes();
  std::vector<int> overwritable = runner.overwritable();
  KernelChoice choice = Running(std::move(name), std::move(runner));
  choice.nanoseconds = time;
  if (workspace_bytes > 0) choice.workspaces.push_back({workspace_bytes});
  choice.may_overwrite = std::move(overwritable);
  return choice;
}

// The order of axes in the largest input of the output's rank that is not a constant.
AxisOrder OrderOfInputs(const Call& call);

inline constexpr int64_t kFloatBytes = sizeof(float);

inline const float* AsFloats(const std::byte* data) { return reinterpret_cast<const float*>(data); }
inline float* AsFloats(std::byte* data) { return reinterpret_cast<float*>(data); }

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_KERNELS_H_
