// The error bound that decides where an algorithm that saves multiplications (paired_gemm.h,
// winograd.h) is accurate enough to replace the plain sum of products. Highway includes this file
// once for each instruction set.
//
// The plain sum of n products w x errs by at most n u Σ|w||x|, where u is 2^-24. Winograd's
// algorithms err in proportion to norms that cover more than one output's operands. They may run
// only where that error is within kErrorMultiple times the plain bound, which takes a lower bound
// on Σ|w||x| that is cheaper than the sum. For any threshold t, by Cauchy-Schwarz,
//
//   Σ|w||x|  >=  t Σ|x| - Σ max(t - |w|, 0) |x|  >=  t (‖x‖₁ - ‖max(1 - |w| / t, 0)‖₂ ‖x‖₂).
//
// The norm over w is the weights' shortfall below t, and is found once, when they are packed. The
// norms of x are found during the run. Sparse operands, outliers, NaN and infinity all fail.
#if defined(MEMFIT_KERNELS_CPU_SIMD_ACCURACY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_SIMD_ACCURACY_INL_H_
#undef MEMFIT_KERNELS_CPU_SIMD_ACCURACY_INL_H_
#else
#define MEMFIT_KERNELS_CPU_SIMD_ACCURACY_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {

constexpr float kErrorMultiple = 16;

// Adds one weight's term to the square of a shortfall. `ratio` is |w| / t.
HWY_INLINE V AddShortfall(V sum, V ratio) {
  const V gap = hn::ZeroIfNegative(hn::Sub(Splat(1), ratio));
  return hn::MulAdd(gap, gap, sum);
}

// Whether any of `count` columns holds only integers, or only small integers times one power of
// two. The plain kernel sums those exactly, which the others do not. `largest` has each column's
// largest magnitude. A column of zeros does not count.
HWY_INLINE bool HasIntegerColumn(const float* weights, int64_t stride, int64_t depth, int64_t count,
                                 V largest) {
  const V power_of_two = hn::And(largest, Splat(INFINITY));
  const V scale = hn::Max(hn::Div(Splat(0x1p11f), power_of_two), Splat(1));
  Mask integers = hn::Gt(largest, hn::Zero(d));
  for (int64_t k = 0; k < depth && !hn::AllFalse(d, integers); ++k) {
    const V scaled = hn::Mul(Load(weights + k * stride, count), scale);
    integers = hn::And(integers, hn::Eq(scaled, hn::Round(scaled)));
  }
  return !hn::AllFalse(d, integers);
}

}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MEMFIT_KERNELS_CPU_SIMD_ACCURACY_INL_H_
