// The vector types, loads, stores and math functions that all SIMD routines build on. Unless a
// range is stated, a function is correct for every float, including infinities, NaN and huge
// arguments. A lane's result never depends on the other lanes. Highway includes this file once for
// each instruction set.
#if defined(MEMFIT_KERNELS_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_SIMD_MATH_INL_H_
#undef MEMFIT_KERNELS_CPU_SIMD_MATH_INL_H_
#else
#define MEMFIT_KERNELS_CPU_SIMD_MATH_INL_H_
#endif

#include <cmath>
#include <cstdint>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/kernels/cpu/simd/traits-inl.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled and every lambda is
// inlined.
#define MEMFIT_UNROLL _Pragma("GCC unroll 32")
#define MEMFIT_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using V = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
constexpr Tag d;
constexpr int64_t kLanes = hn::MaxLanes(d);

HWY_INLINE V Splat(float x) { return hn::Set(d, x); }

// Calls `body(i, count)` for each vector of a row. The count is a constant in all but the last.
template <typename Body>
HWY_INLINE void ForVectors(int64_t length, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, kLanes);
  if (i < length) body(i, length - i);
}

static HWY_NOINLINE HWY_MAYBE_UNUSED V LoadFew(const float* from, int64_t count, V otherwise) {
  return hn::LoadNOr(otherwise, d, from, count);
}

static HWY_NOINLINE HWY_MAYBE_UNUSED void StoreFew(V x, float* to, int64_t count) {
  hn::StoreN(x, d, to, count);
}

// Whether to use an unmasked load or store. With mask registers a masked one is as fast, so no
// branch is spent on a count that is only known at run time.
HWY_INLINE bool IsWhole(int64_t count) {
  return (!kHasMaskRegisters || __builtin_constant_p(count)) && HWY_LIKELY(count == kLanes);
}

// Loads `count` floats, at most a vector, and fills the other lanes from `otherwise`.
HWY_INLINE V Load(const float* from, int64_t count, V otherwise = hn::Zero(d)) {
  if (IsWhole(count)) return hn::LoadU(d, from);
  if (!kHasMaskedTails) return LoadFew(from, count, otherwise);
  const Mask mask = hn::FirstN(d, count);
  if (kHasMaskRegisters) return hn::MaskedLoadOr(otherwise, mask, d, from);
  // Without mask registers, MaskedLoadOr would read the whole vector.
  return hn::IfThenElse(mask, hn::MaskedLoad(mask, d, from), otherwise);
}

HWY_INLINE void Store(V x, float* to, int64_t count) {
  if (IsWhole(count)) return hn::StoreU(x, d, to);
  if (kHasMaskedTails) return hn::BlendedStore(x, hn::FirstN(d, count), d, to);
  StoreFew(x, to, count);
}

// Stops the compiler from loading `x` again for each use, and from regrouping the sum that it is
// in.
template <typename Vector>
HWY_INLINE void KeepInRegister(Vector& x) {
  asm("" : "+v"(x.raw));
}

// Applies a scalar function to each lane, for arguments that a vector formula does not cover.
static HWY_NOINLINE HWY_MAYBE_UNUSED V LaneByLane(float (*function)(float, float), V x, V y) {
  float xs[kLanes], ys[kLanes];
  hn::StoreU(x, d, xs);
  hn::StoreU(y, d, ys);
  for (int64_t i = 0; i < kLanes; ++i) xs[i] = function(xs[i], ys[i]);
  return hn::LoadU(d, xs);
}

// If either operand is NaN these return `x`, because x86's max and min return their second operand.
HWY_INLINE V ClampMin(V x, V low) { return hn::Max(low, x); }
HWY_INLINE V ClampMax(V x, V high) { return hn::Min(high, x); }
HWY_INLINE V Clip(V x, V low, V high) { return ClampMax(ClampMin(x, low), high); }

// Like Clip, but NaN becomes `low`.
HWY_INLINE V Saturate(V x, V low, V high) { return ClampMax(ClampMin(low, x), high); }

// The maximum and the minimum, which are NaN if either operand is.
HWY_INLINE V MaxOrNan(V a, V b) { return hn::IfThenElse(hn::IsNaN(b), b, ClampMin(a, b)); }
HWY_INLINE V MinOrNan(V a, V b) { return hn::IfThenElse(hn::IsNaN(b), b, ClampMax(a, b)); }

// Adds the sink's addend to one vector of sums, clips it and stores it. `low` and `high` are the
// sink's bounds.
HWY_INLINE void StoreToSink(V sum, const Sink& sink, V low, V high, int64_t row, int64_t column,
                            int64_t count) {
  if (sink.addend.data != nullptr) {
    sum = hn::Add(sum, Load(sink.addend.data + row * sink.addend.stride + column, count));
  }
  Store(Clip(sum, low, high), sink.data + row * sink.stride + column, count);
}

template <typename... Rest>
HWY_INLINE V Polynomial(V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

// 2^n e^(r * unit), for `rounded` = n + kRounder and an exponent of at most ln(2) / 2 either way.
// The polynomial is a minimax fit, good to 1e-7.
constexpr float kRounder = 0x1.8p23f + 126;  // Adding it leaves n + 126 in the low bits.
HWY_INLINE V ScaledExp(V rounded, V r, float unit) {
  constexpr float k = kHasScaleByPowerOfTwo ? 1 : 2;
  const float square = unit * unit;
  const V power = Polynomial(r, k, k * 0.999999706f * unit, k * 0.499991478f * square,
                             k * 0.166676381f * square * unit, k * 0.0418981604f * square * square,
                             k * 0.00829027212f * square * square * unit);
  if (kHasScaleByPowerOfTwo) return hn::MulByFloorPow2(power, hn::Sub(rounded, Splat(kRounder)));
  // Half of 2^n, which is in range even for an n of 128.
  const auto bits = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded));
  return hn::Mul(power, hn::BitCast(d, bits));
}

// e^x times 2^shift, for a result from 2^-125 to 2^128.4.
HWY_INLINE V ShiftedExp(V x, V shift) {
  const V rounded = hn::MulAdd(x, Splat(1.44269504f), Splat(kRounder));
  const V n = hn::Sub(rounded, Splat(kRounder));
  const V r = hn::MulAdd(n, Splat(2.12194440e-4f), hn::MulAdd(n, Splat(-0.693359375f), x));
  return ScaledExp(hn::Add(rounded, shift), r, 1);
}

// e^x for x up to 89, for results that are only added to far larger numbers. Results below 1e-37
// are flushed to zero, because arithmetic on subnormal numbers is slow.
HWY_INLINE V FlushedExp(V x) {
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-86)),
                            ShiftedExp(ClampMin(x, Splat(-86)), Splat(-0.f)));
}

// e^x with gradual underflow. The slow subnormal arithmetic runs only if a result is itself
// subnormal, so a masked softmax, whose results are zero, avoids it.
HWY_INLINE V Exp(V x) {
  if (HWY_LIKELY(hn::AllFalse(d, hn::And(hn::Lt(x, Splat(-86)), hn::Gt(x, Splat(-104))))))
    return FlushedExp(ClampMax(x, Splat(89)));
  const Mask small = hn::Lt(x, Splat(-86));
  const V power = ShiftedExp(Clip(x, Splat(-104), Splat(89)), hn::IfThenElseZero(small, Splat(64)));
  return hn::IfThenElse(small, hn::Mul(power, Splat(0x1p-64f)), power);
}

HWY_INLINE V Expm1(V x) {
  const V series =
      hn::Mul(x, Polynomial(x, 1.f, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0.35f)), series,
                        hn::Sub(FlushedExp(ClampMax(x, Splat(89))), Splat(1)));
}

HWY_INLINE V Log(V x) {
  const V special = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), Splat(-INFINITY),
                                   hn::IfThenElse(hn::Lt(x, hn::Zero(d)), Splat(NAN), x));
  const Mask ordinary = hn::And(hn::Gt(x, hn::Zero(d)), hn::Lt(x, Splat(INFINITY)));
  return hn::IfThenElse(ordinary, hn::Log(d, x), special);
}

HWY_INLINE V Sigmoid(V x) {
  const V power = Exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), power, Splat(1)), hn::Add(Splat(1), power));
}

// y times the sigmoid of `factor` times x.
HWY_INLINE V MulSigmoid(V y, V x, V factor = Splat(1)) {
  const V exponent =
      Clip(hn::Mul(x, hn::Mul(factor, Splat(-1.44269504f))), Splat(-64), Splat(128.4f));
  const V rounded = hn::Add(exponent, Splat(kRounder));
  const V r = hn::Sub(exponent, hn::Sub(rounded, Splat(kRounder)));
  return hn::Div(y, hn::Add(Splat(1), ScaledExp(rounded, r, 0.693147181f)));
}

HWY_INLINE V Tanh(V x) {
  const V e = Expm1(hn::Mul(hn::Abs(x), Splat(-2)));
  return hn::CopySign(hn::Div(e, hn::Add(e, Splat(2))), x);
}

HWY_INLINE V Softplus(V x) {
  return hn::Add(MaxOrNan(x, hn::Zero(d)), hn::Log1p(d, Exp(hn::Neg(hn::Abs(x)))));
}

// erfc(|x|) to within 1.5e-7: Abramowitz and Stegun, 7.1.26.
HWY_INLINE V ErfcOfMagnitude(V x) {
  const V t = hn::Div(Splat(1), hn::MulAdd(hn::Abs(x), Splat(0.3275911f), Splat(1)));
  const V sum =
      Polynomial(t, 0.254829592f, -0.284496736f, 1.421413741f, -1.453152027f, 1.061405429f);
  return hn::Mul(hn::Mul(sum, t), FlushedExp(hn::Neg(hn::Mul(x, x))));
}

HWY_INLINE V Erf(V x) {
  constexpr float k = 1.12837917f;  // 2 / sqrt(pi)
  const V series =
      hn::Mul(x, Polynomial(hn::Mul(x, x), k, -k / 3, k / 10, -k / 42, k / 216, -k / 1320));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0.45f)), series,
                        hn::CopySign(hn::Sub(Splat(1), ErfcOfMagnitude(x)), x));
}

}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MEMFIT_KERNELS_CPU_SIMD_MATH_INL_H_
