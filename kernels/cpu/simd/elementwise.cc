// The SIMD routines for element-wise ops that routines.h declares. Each op is
// one formula in Find, which Map applies to a tile.
#include <cfloat>
#include <utility>

#include "memfit/kernels/cpu/simd/routines.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/elementwise.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"
#include "memfit/kernels/cpu/simd/traits-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Applies a formula to a tile. Lanes past the end of a row hold 1, which every op takes without a
// slow path.
template <int kInputs, typename Formula>
void Map(const MapJob& given) {
  const MapJob job = given;  // A copy, which stores cannot change.
  const V alpha = Splat(job.alpha), beta = Splat(job.beta);
  // A splat input is read from a vector of its own, by masking the column index to zero.
  alignas(64) float splats[kInputs][kLanes];
  for (int64_t row = 0; row < job.rows; ++row) {
    const float* starts[kInputs];
    int64_t masks[kInputs];
    MEMFIT_UNROLL for (int k = 0; k < kInputs; ++k) {
      const bool splat = kInputs > 1 && job.inputs[k].splat;
      starts[k] = job.inputs[k].data + row * job.inputs[k].stride;
      masks[k] = splat ? 0 : -1;
      if (splat) hn::Store(Splat(*std::exchange(starts[k], splats[k])), d, splats[k]);
    }
    float* const out = job.output + row * job.output_stride;
    ForVectors(job.columns, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
      const auto input = [&](int k) MEMFIT_LAMBDA {
        return k < kInputs ? Load(starts[k] + (i & masks[k]), count, Splat(1)) : hn::Zero(d);
      };
      Store(Formula()(input(0), input(1), input(2), alpha, beta), out + i, count);
    });
  }
}

HWY_INLINE V Bit(Mask mask) { return hn::IfThenElseZero(mask, Splat(1)); }
HWY_INLINE V IfNegative(V x, V then) { return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), then, x); }
HWY_INLINE V Unit(V x) { return Clip(x, hn::Zero(d), Splat(1)); }

// Computes x * y + z with two roundings, so that it matches a separate Mul and Add.
HWY_INLINE V ProductPlus(V x, V y, V z) {
  V product = hn::Mul(x, y);
  KeepInRegister(product);
  return hn::Add(product, z);
}

// The polynomial is a minimax fit to the logarithm of the normal distribution's tail, which keeps
// the result within 1.1e-7. It decreases up to 15, where the tail has become zero.
HWY_INLINE V Gelu(V x) {
  const V tail = FlushedExp(Polynomial(hn::Min(Splat(15), hn::Abs(x)), -0.693147181f, -0.797905151f,
                                       -0.318134466f, -0.0368450292f, 0.00549136289f,
                                       -0.000501067757f, 1.93951387e-05f));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(Splat(1), tail)));
}

// (1 + tanh(u)) / 2 is the sigmoid of 2u.
HWY_INLINE V GeluTanh(V x) {
  constexpr float k = 1.59576912f;  // 2 sqrt(2 / pi)
  return MulSigmoid(x, hn::Mul(x, Polynomial(hn::Mul(x, x), k, k * 0.044715f)));
}

// |x|^y for operands that are not NaN. It is computed in float64, so that a result that float32 can
// hold is exact.
HWY_INLINE V PowOfMagnitude(V x, V y) {
  constexpr hn::Repartition<double, Tag> kWide;
  constexpr hn::Half<Tag> kHalf;
  const auto power = [&](auto base, auto exponent) MEMFIT_LAMBDA {
    const auto wide = hn::PromoteTo(kWide, base), huge = hn::Set(kWide, 1e200);
    auto logarithm = hn::IfThenElse(hn::IsInf(wide), huge, hn::Log(kWide, wide));
    logarithm = hn::IfThenElse(hn::Eq(wide, hn::Zero(kWide)), hn::Neg(huge), logarithm);
    const auto product = hn::Mul(logarithm, hn::PromoteTo(kWide, exponent));
    return hn::DemoteTo(
        kHalf, hn::Exp(kWide, hn::Clamp(product, hn::Set(kWide, -128), hn::Set(kWide, 128))));
  };
  const V base = hn::Abs(x), exponent = Clip(y, Splat(-FLT_MAX), Splat(FLT_MAX));
  return hn::Combine(d, power(hn::UpperHalf(kHalf, base), hn::UpperHalf(kHalf, exponent)),
                     power(hn::LowerHalf(kHalf, base), hn::LowerHalf(kHalf, exponent)));
}

// x^y, with the special cases of C's pow.
HWY_INLINE V GeneralPow(V x, V y) {
  const V half = hn::Mul(y, Splat(0.5f)), magnitude = PowOfMagnitude(x, y);
  const Mask whole = hn::Eq(y, hn::Round(y)), odd = hn::And(whole, hn::Ne(half, hn::Round(half)));
  const Mask complex = hn::AndNot(whole, hn::And(hn::Lt(x, hn::Zero(d)), hn::IsFinite(x)));
  V result = hn::IfThenElse(odd, hn::CopySign(magnitude, x), magnitude);
  result = hn::IfThenElse(hn::Or(complex, hn::IsEitherNaN(x, y)), Splat(NAN), result);
  return hn::IfThenElse(hn::Or(hn::Eq(x, Splat(1)), hn::Eq(y, hn::Zero(d))), Splat(1), result);
}

// The exponents 2, 3 and 0.5 have faster formulas. A lane takes its formula whatever the other
// lanes hold, so that results do not depend on position.
HWY_INLINE V Pow(V x, V y) {
  const Mask square = hn::Eq(y, Splat(2)), cube = hn::Eq(y, Splat(3));
  const Mask root = hn::And(hn::Eq(y, Splat(0.5f)), hn::Ge(x, hn::Zero(d)));
  V result = hn::Mul(hn::Mul(x, x), hn::IfThenElse(cube, x, Splat(1)));
  Mask done = hn::Or(square, cube);
  if (hn::AllTrue(d, done)) return result;
  result = hn::IfThenElse(root, hn::Sqrt(hn::Abs(x)), result);
  done = hn::Or(done, root);
  return hn::AllTrue(d, done) ? result : hn::IfThenElse(done, result, GeneralPow(x, y));
}

// The remainder has the sign of `x` with `truncates`, and otherwise that of `y`.
HWY_INLINE V Mod(V x, V y, V truncates) {
  const V rest = LaneByLane([](float a, float b) { return std::fmod(a, b); }, x, y);
  const V zero = hn::Zero(d);
  const Mask opposed = hn::And(hn::Ne(rest, zero), hn::Xor(hn::Lt(rest, zero), hn::Lt(y, zero)));
  const V floored = hn::CopySign(hn::IfThenElse(opposed, hn::Add(rest, y), rest), y);
  return hn::IfThenElse(hn::Eq(truncates, zero), floored, rest);
}

// Highway's sine and cosine are accurate only for moderate arguments. This replaces `result` by the
// `scalar` function's in the other lanes.
HWY_INLINE V OrIfLarge(V result, V x, float (*scalar)(float, float)) {
  const Mask moderate = hn::Lt(hn::Abs(x), Splat(30000));
  return hn::AllTrue(d, moderate) ? result
                                  : hn::IfThenElse(moderate, result, LaneByLane(scalar, x, x));
}

HWY_INLINE V Sin(V x) {
  return OrIfLarge(hn::Sin(d, x), x, [](float a, float) { return std::sin(a); });
}

HWY_INLINE V Cos(V x) {
  return OrIfLarge(hn::Cos(d, x), x, [](float a, float) { return std::cos(a); });
}

HWY_INLINE V Tan(V x) {
  return OrIfLarge(hn::Div(hn::Sin(d, x), hn::Cos(d, x)), x,
                   [](float a, float) { return std::tan(a); });
}

// `result` for the lanes of `x` from -1 to 1, and NaN for the others.
HWY_INLINE V WithinUnit(V x, V result) {
  return hn::IfThenElse(hn::Le(hn::Abs(x), Splat(1)), result, Splat(NAN));
}

// The ratio corrects for the rounding of 1 + x (Goldberg, 1991, theorem 4).
HWY_INLINE V Log1p(V x) {
  const V sum = hn::Add(x, Splat(1)), kept = hn::Sub(sum, Splat(1));
  const V ratio = hn::IfThenElse(hn::Eq(kept, x), Splat(1), hn::Div(x, kept));
  return hn::IfThenElse(hn::Eq(sum, Splat(1)), x, hn::Mul(Log(sum), ratio));
}

// Asinh and Acosh of a positive `x` are log(1 + `excess`). Where x is so large that its square
// could overflow, both are log(2x).
HWY_INLINE V InverseHyperbolic(V x, V excess) {
  const Mask large = hn::Gt(x, Splat(0x1p26f));
  return hn::Add(Log1p(hn::IfThenElse(large, x, excess)),
                 hn::IfThenElseZero(large, Splat(0.693147181f)));
}

HWY_INLINE V Asinh(V x) {
  const V magnitude = hn::Abs(x), square = hn::Mul(x, x);
  const V rest = hn::Div(square, hn::Add(Splat(1), hn::Sqrt(hn::Add(square, Splat(1)))));
  return hn::CopySign(InverseHyperbolic(magnitude, hn::Add(magnitude, rest)), x);
}

HWY_INLINE V Acosh(V x) {
  const V above = hn::Sub(x, Splat(1));
  const V root = hn::Mul(hn::Sqrt(above), hn::Sqrt(hn::Add(x, Splat(1))));
  return InverseHyperbolic(x, hn::Add(above, root));
}

HWY_INLINE V Atanh(V x) {
  const V magnitude = hn::Abs(x);
  const V excess = hn::Div(hn::Add(magnitude, magnitude), hn::Sub(Splat(1), magnitude));
  return hn::CopySign(hn::Mul(Splat(0.5f), Log1p(excess)), x);
}

// e^|x| overflows a little before the result does, so this uses its square root.
HWY_INLINE V Cosh(V x) {
  const V root = FlushedExp(ClampMax(hn::Mul(hn::Abs(x), Splat(0.5f)), Splat(45)));
  const V half = hn::Mul(hn::Mul(root, Splat(0.5f)), root);
  return hn::Add(half, hn::Div(Splat(0.25f), half));
}

HWY_INLINE V Sinh(V x) {
  const V e = Expm1(hn::Abs(x));
  const V near = hn::Mul(Splat(0.5f), hn::Add(e, hn::Div(e, hn::Add(e, Splat(1)))));
  return hn::CopySign(hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(20)), near, Cosh(x)), x);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMFIT_MAP(name, inputs, expression)                                   \
  if (op == name) {                                                            \
    struct Formula {                                                           \
      HWY_INLINE HWY_ATTR V operator()(V x, V y, V z, V alpha, V beta) const { \
        return expression;                                                     \
      }                                                                        \
    };                                                                         \
    return Map<inputs, Formula>;                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

MapRoutine Find(std::string_view op) {
  MEMFIT_MAP("Abs", 1, hn::Abs(x))
  MEMFIT_MAP("Acos", 1, WithinUnit(x, hn::Acos(d, x)))
  MEMFIT_MAP("Acosh", 1, Acosh(x))
  MEMFIT_MAP("Add", 2, hn::Add(x, y))
  MEMFIT_MAP("And", 2, hn::And(x, y))
  MEMFIT_MAP("Asin", 1, WithinUnit(x, hn::Asin(d, x)))
  MEMFIT_MAP("Asinh", 1, Asinh(x))
  MEMFIT_MAP("Atan", 1, hn::Atan(d, x))
  MEMFIT_MAP("Atanh", 1, Atanh(x))
  MEMFIT_MAP("Ceil", 1, hn::Ceil(x))
  MEMFIT_MAP("Clip", 3, Clip(x, y, z))
  MEMFIT_MAP("Cos", 1, Cos(x))
  MEMFIT_MAP("Cosh", 1, Cosh(x))
  MEMFIT_MAP("Dequantize", 3, hn::Mul(hn::Sub(x, z), y))
  MEMFIT_MAP("Div", 2, hn::Div(x, y))
  MEMFIT_MAP("Elu", 1, IfNegative(x, hn::Mul(alpha, Expm1(x))))
  MEMFIT_MAP("Equal", 2, Bit(hn::Eq(x, y)))
  MEMFIT_MAP("Erf", 1, Erf(x))
  MEMFIT_MAP("Exp", 1, Exp(x))
  MEMFIT_MAP("Expm1", 1, Expm1(x))
  MEMFIT_MAP("Floor", 1, hn::Floor(x))
  MEMFIT_MAP("Gelu", 1, Gelu(x))
  MEMFIT_MAP("Gelu/tanh", 1, GeluTanh(x))
  MEMFIT_MAP("Greater", 2, Bit(hn::Gt(x, y)))
  MEMFIT_MAP("GreaterOrEqual", 2, Bit(hn::Ge(x, y)))
  MEMFIT_MAP("HardSigmoid", 1, Unit(hn::MulAdd(alpha, x, beta)))
  MEMFIT_MAP("HardSwish", 1, hn::Mul(x, Unit(hn::MulAdd(x, Splat(1.f / 6), Splat(0.5f)))))
  MEMFIT_MAP("Cast", 1, x)
  MEMFIT_MAP("Cast/bool", 1, Bit(hn::Not(hn::Eq(x, hn::Zero(d)))))
  MEMFIT_MAP("IsInf", 1,
             Bit(hn::And(hn::IsInf(x),
                         hn::Ne(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), alpha, beta), hn::Zero(d)))))
  MEMFIT_MAP("IsNaN", 1, Bit(hn::IsNaN(x)))
  MEMFIT_MAP("LeakyRelu", 1, IfNegative(x, hn::Mul(alpha, x)))
  MEMFIT_MAP("Less", 2, Bit(hn::Lt(x, y)))
  MEMFIT_MAP("LessOrEqual", 2, Bit(hn::Le(x, y)))
  MEMFIT_MAP("Log", 1, Log(x))
  MEMFIT_MAP("Log1p", 1, Log1p(x))
  MEMFIT_MAP("Max", 2, MaxOrNan(x, y))
  MEMFIT_MAP("Min", 2, MinOrNan(x, y))
  MEMFIT_MAP("Mish", 1, hn::Mul(x, Tanh(Softplus(x))))
  MEMFIT_MAP("Mod", 2, Mod(x, y, alpha))
  MEMFIT_MAP("Mul", 2, hn::Mul(x, y))
  MEMFIT_MAP("Mul/Add/Max", 3, ClampMin(ProductPlus(x, y, z), alpha))
  MEMFIT_MAP("Neg", 1, hn::Neg(x))
  MEMFIT_MAP("Not", 1, hn::Sub(Splat(1), x))
  MEMFIT_MAP("Or", 2, hn::Or(x, y))
  MEMFIT_MAP("PRelu", 2, IfNegative(x, hn::Mul(y, x)))
  MEMFIT_MAP("Pow", 2, Pow(x, y))
  MEMFIT_MAP("Quantize", 3, Saturate(hn::Add(hn::Round(hn::Div(x, y)), z), alpha, beta))
  MEMFIT_MAP("Reciprocal", 1, hn::Div(Splat(1), x))
  MEMFIT_MAP("Relu", 1, ClampMin(x, hn::Zero(d)))
  MEMFIT_MAP("Round", 1, hn::Round(x))
  MEMFIT_MAP("Selu", 1, hn::Mul(beta, IfNegative(x, hn::Mul(alpha, Expm1(x)))))
  MEMFIT_MAP("Sigmoid", 1, Sigmoid(x))
  MEMFIT_MAP("Sign", 1, hn::IfThenElse(hn::Gt(x, hn::Zero(d)), Splat(1), IfNegative(x, Splat(-1))))
  MEMFIT_MAP("Sin", 1, Sin(x))
  MEMFIT_MAP("Sinh", 1, Sinh(x))
  MEMFIT_MAP("Softplus", 1, Softplus(x))
  MEMFIT_MAP("Sqrt", 1, hn::Sqrt(x))
  MEMFIT_MAP("Sub", 2, hn::Sub(x, y))
  MEMFIT_MAP("Swish", 1, MulSigmoid(x, x, alpha))
  MEMFIT_MAP("Tan", 1, Tan(x))
  MEMFIT_MAP("Tanh", 1, Tanh(x))
  MEMFIT_MAP("Where", 3, hn::IfThenElse(hn::Eq(x, hn::Zero(d)), z, y))
  MEMFIT_MAP("Xor", 2, hn::Xor(x, y))
  return nullptr;
}

#undef MEMFIT_MAP

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

MapRoutine FindMapRoutine(std::string_view op) { return HWY_DYNAMIC_DISPATCH(Find)(op); }

}  // namespace memfit::cpu
#endif
