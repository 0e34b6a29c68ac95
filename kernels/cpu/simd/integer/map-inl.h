// The loop that applies a scalar formula to arrays, for the compiler to vectorise. Highway includes
// this file once for each instruction set.
#if defined(MEMFIT_KERNELS_CPU_SIMD_INTEGER_MAP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_SIMD_INTEGER_MAP_INL_H_
#undef MEMFIT_KERNELS_CPU_SIMD_INTEGER_MAP_INL_H_
#else
#define MEMFIT_KERNELS_CPU_SIMD_INTEGER_MAP_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integer/arrays.h"

// Marks a loop whose output does not overlap an input, or aliases it exactly.
#if HWY_COMPILER_CLANG
#define MEMFIT_INDEPENDENT
#else
#define MEMFIT_INDEPENDENT _Pragma("GCC ivdep")
#endif

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {

// Sets out[i] = Formula()(x[i], y[i]). With one input, `y` is `x`.
template <int kInputs, typename In, typename Out, typename Formula>
HWY_NOINLINE bool MapArrays(const ArrayJob& job) {
  const auto* const x = static_cast<const In*>(job.inputs[0]);
  const auto* const y = static_cast<const In*>(job.inputs[kInputs - 1]);
  auto* const out = static_cast<Out*>(job.output);
  const int64_t count = job.count;
  MEMFIT_INDEPENDENT for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<Out>(Formula()(x[i], y[i]));
  }
  return true;
}

}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MEMFIT_KERNELS_CPU_SIMD_INTEGER_MAP_INL_H_
