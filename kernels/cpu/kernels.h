// The tuned kernels. Each chooser may decline a call, and leaves it unchanged if it does.
#ifndef MEMFIT_KERNELS_CPU_KERNELS_H_
#define MEMFIT_KERNELS_CPU_KERNELS_H_

#include <memory>
#include <optional>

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

// Float32 and bool, and casts from and to float16.
bool CanFuseElementwise(const Call& call);
Choice ChooseElementwise(Call& call, const Pool& pool);

// Float32, with no empty operand.
Choice ChooseResample(Call& call, const Pool& pool);
Choice ChooseArg(Call& call, const Pool& pool);
Choice ChooseReduce(Call& call, const Pool& pool);
Choice ChooseSoftmax(Call& call, const Pool& pool);
Choice ChooseRowNorm(Call& call, const Pool& pool);
bool CanFuseIntoConvolution(const Call& call);
Choice ChooseConvolution(Call& call, const Pool& pool);
bool CanFuseIntoMatMul(const Call& call);
Choice ChooseMatMul(Call& call, const Pool& pool);
// Its MaxPool passes over NaN, and gives nothing below the lowest finite float.
Choice ChoosePooling(Call& call, const Pool& pool);

// The order of axes in the largest input of the output's rank that is not a constant.
AxisOrder OrderOfInputs(const Call& call);

inline const float* AsFloats(const std::byte* data) { return reinterpret_cast<const float*>(data); }
inline float* AsFloats(std::byte* data) { return reinterpret_cast<float*>(data); }

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_KERNELS_H_
