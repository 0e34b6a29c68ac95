// Classifies a step's kernel, for the summaries of a plan. A saved plan records only the kernel's
// name, which has the form "PROVIDER/KERNEL", and this is the one place that interprets it.
#ifndef MEMFIT_PLANNER_ANALYSIS_KERNEL_KIND_H_
#define MEMFIT_PLANNER_ANALYSIS_KERNEL_KIND_H_

#include <cstdint>

#include "memfit/planner/plan.h"

namespace memfit {

enum class KernelKind : uint8_t {
  kOther,      // A tuned CPU kernel, or an Opaque node that has no kernel.
  kReference,  // A slow fallback from kernels/reference/.
  kCuda,       // One of memfit's CUDA kernels, or a call of cuBLASLt or cuDNN.
  kCustom,     // A user's kernel, which has the same name on the host and on a GPU.
};

inline KernelKind KernelKindOf(const Step& step) {
  if (step.kernel.starts_with("reference/")) return KernelKind::kReference;
  if (step.kernel.starts_with("custom/")) return KernelKind::kCustom;
  return step.kernel.starts_with("cu") ? KernelKind::kCuda : KernelKind::kOther;
}

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_KERNEL_KIND_H_
