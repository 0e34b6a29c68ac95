// The choosers of the CPU's optimised kernels, which CpuTarget calls during planning. A chooser
// sets the layouts that it needs in the call and returns a kernel, or declines with nullopt and
// leaves the call unchanged. If it cannot keep an output's fixed strides, it sets dense ones.
#ifndef MEMFIT_KERNELS_CPU_COMMON_KERNELS_H_
#define MEMFIT_KERNELS_CPU_COMMON_KERNELS_H_

#include <memory>
#include <optional>

#include "memfit/kernels/cpu/simd/depthwise.h"
#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/kernels/cpu/simd/routines.h"
#include "memfit/kernels/cpu/threads/thread_pool.h"
#include "memfit/kernels/recipe.h"
#include "memfit/planner/target.h"

namespace memfit::cpu {

// Kernels share ownership of the thread pool, so that it lives as long as they do.
using ThreadPoolPtr = std::shared_ptr<ThreadPool>;
using Choice = std::optional<KernelChoice>;

// These take any element type.
Choice ChooseViewCopy(Call& call, const ThreadPoolPtr& pool);
Choice ChooseConcat(Call& call, const ThreadPoolPtr& pool);
Choice ChoosePad(Call& call, const ThreadPoolPtr& pool);
Choice ChooseGather(Call& call, const ThreadPoolPtr& pool);

// These take any element type, but no empty operand.
Choice ChooseGatherByIndices(Call& call, const ThreadPoolPtr& pool);
Choice ChooseScatter(Call& call, const ThreadPoolPtr& pool);
Choice ChooseFindTrue(Call& call, const ThreadPoolPtr& pool);
Choice ChooseTrilu(Call& call, const ThreadPoolPtr& pool);
Choice ChooseRange(Call& call, const ThreadPoolPtr& pool);  // For float32, int32 or int64.

// These take float32 or integers, and no empty operand. A mean must be of float32.
Choice ChooseArg(Call& call, const ThreadPoolPtr& pool, bool largest);
Choice ChooseCumSum(Call& call, const ThreadPoolPtr& pool);
Choice ChooseTopK(Call& call, const ThreadPoolPtr& pool);
Choice ChooseReduce(Call& call, const ThreadPoolPtr& pool, Reduction kind, bool mean);

// These take float32, integers and bool, and casts from and to other types.
bool CanFuseElementwise(const Call& call);
Choice ChooseElementwise(Call& call, const ThreadPoolPtr& pool);

// These take float32, and no empty operand.
Choice ChooseResample(Call& call, const ThreadPoolPtr& pool);
Choice ChooseSoftmax(Call& call, const ThreadPoolPtr& pool, bool logarithm);
Choice ChooseRowNorm(Call& call, const ThreadPoolPtr& pool, bool centred);
Choice ChooseMultinomial(Call& call, const ThreadPoolPtr& pool);
Choice ChooseAttend(Call& call, const ThreadPoolPtr& pool);
Choice ChooseRecur(Call& call, const ThreadPoolPtr& pool);  // Its weights may be 8-bit.
bool CanFuseEpilogue(const Call& call);
Choice ChooseMatMul(Call& call, const ThreadPoolPtr& pool);
bool CanFuseIntoConvolution(const Call& call);
bool CanFuseIntoTransposedConvolution(const Call& call);
Choice ChooseConvolution(Call& call, const ThreadPoolPtr& pool, bool transposed);
bool CanFuseIntoPooling(const Call& call);
Choice ChoosePooling(Call& call, const ThreadPoolPtr& pool, WindowOp op);

// These take 8-bit integers, and no empty operand. ChooseMatMul and ChooseConvolution also take the
// Mixed ops, and ChoosePooling a MaxPool of 8-bit integers.
bool CanFuseIntegerEpilogue(const Call& call);
Choice ChooseQuantizedMatMul(Call& call, const ThreadPoolPtr& pool);
Choice ChooseQuantizedConvolution(Call& call, const ThreadPoolPtr& pool);

// These take the types that their ops allow, and no empty operand.
Choice ChooseDequantizeBlocks(Call& call, const ThreadPoolPtr& pool);
Choice ChooseDft(Call& call, const ThreadPoolPtr& pool);
Choice ChooseStft(Call& call, const ThreadPoolPtr& pool);
Choice ChooseNoise(Call& call, const ThreadPoolPtr& pool, bool normal);
Choice ChoosePackBits(Call& call, const ThreadPoolPtr& pool);
Choice ChooseUnpackBits(Call& call, const ThreadPoolPtr& pool);

// The kernel for a depthwise convolution whose layouts ChooseConvolution has already set.
KernelChoice ChooseDepthwise(const Call& call, const ThreadPoolPtr& pool);

// The kernel for a MaxPool of wide, channels-first images. It declines other images. The call must
// have one output, and a window that Window::Supports.
Choice ChoosePlanarMaxPool(const Call& call, const ThreadPoolPtr& pool);

// The fallbacks for 3-D windows, for very many taps, and for weights that are not constant.
Choice ChooseOneDnnConvolution(Call& call, const ThreadPoolPtr& pool, bool transposed);
Choice ChooseOneDnnPooling(Call& call, const ThreadPoolPtr& pool, WindowOp op);

// Limits memfit's own kernels to the instruction sets that ONEDNN_MAX_CPU_ISA allows, so that one
// setting governs all kernels.
void KeepToOneDnnInstructionSet();

// Makes a choice from a runner, which is an object with a const `Run(launch)`. All launches share
// the one object.
template <typename Runner>
KernelChoice ChoiceFromRunner(std::string name, Runner runner) {
  return Ready(std::move(name),
               [shared = std::make_shared<const Runner>(std::move(runner))](const Launch& launch) {
                 shared->Run(launch);
                 return absl::OkStatus();
               });
}

// Like ChoiceFromRunner, for a runner that also has `time()`, `workspace_bytes()` and
// `overwritable()`.
template <typename Runner>
KernelChoice ChoiceFromCostedRunner(std::string name, Runner runner) {
  const double time = runner.time();
  const int64_t workspace_bytes = runner.workspace_bytes();
  std::vector<int> overwritable = runner.overwritable();
  KernelChoice choice = ChoiceFromRunner(std::move(name), std::move(runner));
  choice.nanoseconds = time;
  if (workspace_bytes > 0) choice.workspaces.push_back({workspace_bytes});
  choice.may_overwrite = std::move(overwritable);
  return choice;
}

// Returns the order of axes in memory of the largest input that has the output's rank and is not a
// constant. It is row-major if there is none.
AxisOrder OrderOfInputs(const Call& call);

// Gives a dense layout to the first stage's inputs from the third on: its bias, scales and zero
// points.
void WantDenseParameters(Call& call);

// Whether weights are float32, or else can be packed. No kernel reads narrow ones unpacked.
inline bool IsPlainOrConstant(const Operand& weights) {
  return weights.type.dtype == DType::kFloat32 || weights.constant;
}

inline bool IsByte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUint8; }

inline constexpr int64_t kFloatBytes = sizeof(float);

inline const float* AsFloats(const std::byte* data) { return reinterpret_cast<const float*>(data); }
inline float* AsFloats(std::byte* data) { return reinterpret_cast<float*>(data); }

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_COMMON_KERNELS_H_
