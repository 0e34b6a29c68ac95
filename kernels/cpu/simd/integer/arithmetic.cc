// The routines for element-wise ops on integers that arrays.h declares. To keep the loops few, an
// op whose bits do not depend on the sign is compiled only for the unsigned types.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "memfit/kernels/cpu/simd/integer/arrays.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/integer/arithmetic.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integer/map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Converts to an unsigned type that is not promoted to int, so that arithmetic wraps.
template <typename T>
HWY_INLINE auto Wrapping(T x) {
  return static_cast<std::make_unsigned_t<decltype(+x)>>(x);
}

template <typename T>
HWY_INLINE T Negated(T x) {
  return static_cast<T>(-Wrapping(x));
}

// The lowest integer divided by -1 would trap.
template <typename T>
HWY_INLINE bool IsMinusOne(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <typename T>
HWY_INLINE T Remainder(T x, T y) {
  return IsMinusOne(y) ? 0 : x % y;
}

template <typename T>
HWY_INLINE T FlooredRemainder(T x, T y) {
  const T rest = Remainder(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

template <typename T>
HWY_INLINE T Power(T base, T exponent) {
  if (exponent < 0) return base == 1 || IsMinusOne(base) ? (exponent % 2 == 0 ? 1 : base) : 0;
  auto result = Wrapping(T{1});
  for (auto square = Wrapping(base); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) result *= square;
  }
  return static_cast<T>(result);
}

// A count that is negative, or the type's width or more, shifts every bit out.
template <typename T>
HWY_INLINE T ShiftedRight(T x, T count) {
  constexpr unsigned kLast = 8 * sizeof(T) - 1;
  if (Wrapping(count) <= kLast) return x >> count;
  return std::is_signed_v<T> ? x >> kLast : 0;
}

template <typename T>
HWY_NOINLINE bool Select(const ArrayJob& job) {
  const auto* const condition = static_cast<const uint8_t*>(job.inputs[0]);
  const auto* const x = static_cast<const T*>(job.inputs[1]);
  const auto* const y = static_cast<const T*>(job.inputs[2]);
  auto* const out = static_cast<T*>(job.output);
  const int64_t count = job.count;
  MEMFIT_INDEPENDENT for (int64_t i = 0; i < count; ++i) {
    const T then = x[i], otherwise = y[i];
    out[i] = condition[i] != 0 ? then : otherwise;
  }
  return true;
}

template <ArrayRoutine kRoutine>
bool Swapped(const ArrayJob& job) {
  return kRoutine({{job.inputs[1], job.inputs[0]}, job.output, job.count});
}

template <typename T, ArrayRoutine kRoutine>
bool UnlessDivisorIsZero(const ArrayJob& job) {
  const auto* const y = static_cast<const T*>(job.inputs[1]);
  return std::find(y, y + job.count, T{0}) == y + job.count && kRoutine(job);
}

// A negative power of zero is a division by zero.
template <typename T, ArrayRoutine kRoutine>
bool UnlessZeroIsInverted(const ArrayJob& job) {
  const auto* const x = static_cast<const T*>(job.inputs[0]);
  const auto* const y = static_cast<const T*>(job.inputs[1]);
  for (int64_t i = 0; i < job.count; ++i) {
    if (x[i] == 0 && y[i] < 0) return false;
  }
  return kRoutine(job);
}

// Defines the routine `name`<T> for a formula of `x` and `y`, whose results are of type `Out`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMFIT_FORMULA(name, inputs, Out, expression)                                  \
  template <typename T>                                                                \
  struct name##Formula {                                                               \
    HWY_INLINE auto operator()(T x, [[maybe_unused]] T y) const { return expression; } \
  };                                                                                   \
  template <typename T>                                                                \
  constexpr ArrayRoutine name = MapArrays<inputs, T, Out, name##Formula<T>>;
// NOLINTEND(bugprone-macro-parentheses)

MEMFIT_FORMULA(kAbs, 1, T, x < 0 ? Negated(x) : x)
MEMFIT_FORMULA(kAdd, 2, T, Wrapping(x) + y)
MEMFIT_FORMULA(kAnd, 2, T, (x & y))
MEMFIT_FORMULA(kComplement, 1, T, ~x)
MEMFIT_FORMULA(kDiv, 2, T, IsMinusOne(y) ? Negated(x) : x / y)
MEMFIT_FORMULA(kEqual, 2, uint8_t, x == y)
MEMFIT_FORMULA(kFlooredMod, 2, T, FlooredRemainder(x, y))
MEMFIT_FORMULA(kLess, 2, uint8_t, x < y)
MEMFIT_FORMULA(kLessOrEqual, 2, uint8_t, x <= y)
MEMFIT_FORMULA(kMax, 2, T, x < y ? y : x)
MEMFIT_FORMULA(kMin, 2, T, y < x ? y : x)
MEMFIT_FORMULA(kMul, 2, T, (Wrapping(x) * y))
MEMFIT_FORMULA(kNeg, 1, T, Negated(x))
MEMFIT_FORMULA(kNot, 1, T, x ^ 1)
MEMFIT_FORMULA(kOr, 2, T, x | y)
MEMFIT_FORMULA(kPow, 2, T, Power(x, y))
MEMFIT_FORMULA(kPRelu, 2, T, Wrapping(x) * (x < 0 ? Wrapping(y) : 1))
MEMFIT_FORMULA(kRelu, 1, T, x < 0 ? 0 : x)
MEMFIT_FORMULA(kShiftLeft, 2, T, y < 8 * sizeof(T) ? Wrapping(x) << y : 0)
MEMFIT_FORMULA(kShiftRight, 2, T, ShiftedRight(x, y))
MEMFIT_FORMULA(kSign, 1, T, (x > 0) - (x < 0))
MEMFIT_FORMULA(kSub, 2, T, Wrapping(x) - y)
MEMFIT_FORMULA(kTruncatedMod, 2, T, Remainder(x, y))
MEMFIT_FORMULA(kXor, 2, T, x ^ y)

#undef MEMFIT_FORMULA

template <typename T>
ArrayRoutine FindFor(std::string_view op, bool alpha) {
  using Bits = std::make_unsigned_t<T>;
  const std::pair<std::string_view, ArrayRoutine> rows[] = {
      {"Abs", kAbs<T>},
      {"Add", kAdd<Bits>},
      {"And", kAnd<uint8_t>},
      {"BitShift", alpha ? kShiftRight<T> : kShiftLeft<Bits>},
      {"BitwiseAnd", kAnd<Bits>},
      {"BitwiseNot", kComplement<Bits>},
      {"BitwiseOr", kOr<Bits>},
      {"BitwiseXor", kXor<Bits>},
      {"Div", UnlessDivisorIsZero<Bits, kDiv<T>>},
      {"Equal", kEqual<Bits>},
      {"Greater", Swapped<kLess<T>>},
      {"GreaterOrEqual", Swapped<kLessOrEqual<T>>},
      {"Less", kLess<T>},
      {"LessOrEqual", kLessOrEqual<T>},
      {"Max", kMax<T>},
      {"Min", kMin<T>},
      {"Mod", alpha ? &UnlessDivisorIsZero<Bits, kTruncatedMod<T>>
                    : &UnlessDivisorIsZero<Bits, kFlooredMod<T>>},
      {"Mul", kMul<Bits>},
      {"Neg", kNeg<Bits>},
      {"Not", kNot<uint8_t>},
      {"Or", kOr<uint8_t>},
      {"PRelu", kPRelu<T>},
      {"Pow", UnlessZeroIsInverted<std::make_signed_t<T>, kPow<std::make_signed_t<T>>>},
      {"Relu", kRelu<std::make_signed_t<T>>},
      {"Sign", kSign<T>},
      {"Sub", kSub<Bits>},
      {"Where", Select<Bits>},
      {"Xor", kXor<uint8_t>},
  };
  for (const auto& [name, routine] : rows) {
    if (name == op) return routine;
  }
  return nullptr;
}

ArrayRoutine Find(std::string_view op, DType dtype, bool alpha) {
  const bool sign = IsSigned(dtype);
  if (op != "Where" && (IsFloat(dtype) || IsSubByte(dtype))) return nullptr;
  switch (ByteWidth(dtype)) {
    case 1:
      return sign ? FindFor<int8_t>(op, alpha) : FindFor<uint8_t>(op, alpha);
    case 2:
      return sign ? FindFor<int16_t>(op, alpha) : FindFor<uint16_t>(op, alpha);
    case 4:
      return sign ? FindFor<int32_t>(op, alpha) : FindFor<uint32_t>(op, alpha);
    default:
      return sign ? FindFor<int64_t>(op, alpha) : FindFor<uint64_t>(op, alpha);
  }
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

ArrayRoutine FindIntegerRoutine(std::string_view op, DType dtype, float alpha) {
  return HWY_DYNAMIC_DISPATCH(Find)(op, dtype, alpha != 0);
}

}  // namespace memfit::cpu
#endif
