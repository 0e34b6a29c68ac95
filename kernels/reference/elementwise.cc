// The reference kernels for element-wise ops. Each op is one formula in the table at the end.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "memfit/base/status.h"
#include "memfit/kernels/elementwise_ops.h"
#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

using Integer = __int128;

// One element of each input, and the op's Coefficients.
struct Point {
  Real x = 0, y = 0, z = 0;
  double alpha = 0, beta = 0;
};

using Formula = Real (*)(const Point&);

// An exact formula, for the ops whose integer results can wrap. Nullopt means a division by zero.
using IntegerFormula = std::optional<Integer> (*)(Integer x, Integer y, const Point&);

absl::Status Map(const Job& job, Formula formula, IntegerFormula integer_formula) {
  const Elements out = job.out();
  const auto [alpha, beta] = CoefficientsOf(job.call.stages[0]);
  Point p{.y = -INFINITY, .z = INFINITY, .alpha = alpha, .beta = beta};
  const bool integers = integer_formula != nullptr && !IsFloat(out.dtype()) &&
                        !(job.has(1) && IsFloat(job.in(1).dtype()));
  bool divided_by_zero = false;
  ForEachIndex(out.shape(), [&](const Index& index) {
    p.x = job.in(0).Broadcast(index, out.rank());
    if (job.has(1)) p.y = job.in(1).Broadcast(index, out.rank());
    if (job.has(2)) p.z = job.in(2).Broadcast(index, out.rank());
    if (!integers) return out.Set(index, formula(p));
    const std::optional<Integer> result =
        integer_formula(Integer(p.x), job.has(1) ? Integer(p.y) : 0, p);
    divided_by_zero |= !result;
    out.SetInteger(index, result.value_or(0));
  });
  return divided_by_zero ? Invalid("an integer is divided by zero") : absl::OkStatus();
}

// An op that takes only integers needs no `formula`.
Entry Kernel(std::string_view op, Formula formula, IntegerFormula integer_formula = nullptr) {
  return {op, [=](const Job& job) { return Map(job, formula, integer_formula); }};
}

// Computes Max or Min of any number of inputs. The result is NaN if any input is.
template <typename Better>
absl::Status Extreme(const Job& job) {
  const Elements out = job.out();
  ForEachIndex(out.shape(), [&](const Index& index) {
    Real best = job.in(0).Broadcast(index, out.rank());
    for (size_t i = 1; job.has(i); ++i) {
      const Real other = job.in(i).Broadcast(index, out.rank());
      if (Better()(other, best) || std::isnan(other)) best = other;
    }
    out.Set(index, best);
  });
  return absl::OkStatus();
}

// Rounds to a power of two for float8_e8m0fnu, where Elements::Set would round up. A number beyond
// the type's range stays beyond it.
Real RoundToPowerOfTwo(Real x, std::string_view mode) {
  const Real magnitude = std::abs(x);
  if (mode == "up" || !(magnitude >= 0x1p-127L && magnitude <= 0x1p127L)) return x;
  const Real below = std::ldexp(1.0L, std::ilogb(magnitude));
  return mode == "nearest" && magnitude >= 1.5L * below ? 2 * below : below;
}

absl::Status Cast(const Job& job) {
  const Elements in = job.in(0), out = job.out();
  const Attributes& attributes = job.attributes();
  const bool saturate = !attributes.Has("saturate") || attributes.Int("saturate") != 0;
  const bool has_mode = out.dtype() == DType::kFloat8E8M0 && attributes.Has("round_mode");
  // ONNX rounds to the nearest for the integers of 4 and 2 bits, and toward zero for the others.
  const bool to_nearest = IsSubByte(out.dtype()) && !IsFloat(out.dtype());
  ForEachIndex(out.shape(), [&](const Index& index) {
    Real x = in.Broadcast(index, out.rank());
    if (has_mode) x = RoundToPowerOfTwo(x, attributes.String("round_mode"));
    if (to_nearest) x = std::nearbyint(x);
    saturate ? out.Set(index, x) : out.SetWithoutSaturation(index, x);
  });
  return absl::OkStatus();
}

// An element of fewer than 8 bits keeps its low bits. An integer or a bool is stored by its value,
// which gives it the form that its type has in a tensor.
absl::Status BitCast(const Job& job) {
  const Elements in = job.in(0), out = job.out();
  const Operand scalar{.type = {.dtype = out.dtype()}};
  alignas(int64_t) std::byte bits[sizeof(int64_t)];
  const Elements element(scalar, bits);
  ForEachIndex(out.shape(), [&](const Index& index) {
    element.Copy({}, in, index);
    if (IsSubByte(out.dtype())) bits[0] &= static_cast<std::byte>((1 << BitWidth(out.dtype())) - 1);
    IsFloat(out.dtype()) ? out.Copy(index, element, {}) : out.Set(index, element[{}]);
  });
  return absl::OkStatus();
}

// Shifts right if `alpha` is set. A negative count shifts every bit out, as a large one does.
std::optional<Integer> Shift(Integer x, Integer count, const Point& p) {
  const int bits = count < 0 || count > 64 ? 64 : static_cast<int>(count);
  return p.alpha != 0 ? x >> bits : x << bits;
}

Integer WrappingProduct(Integer x, Integer y) {
  return static_cast<uint64_t>(x) * static_cast<uint64_t>(y);
}

std::optional<Integer> IntegerPower(Integer base, Integer exponent, const Point& /*unused*/) {
  if (exponent < 0 && base == 0) return std::nullopt;
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  Integer result = 1;
  for (; exponent > 0; exponent /= 2, base = WrappingProduct(base, base)) {
    if (exponent % 2 == 1) result = WrappingProduct(result, base);
  }
  return result;
}

// The remainder takes the divisor's sign, unless `fmod` is set.
Real Modulo(const Point& p) {
  const Real rest = std::fmod(p.x, p.y);
  if (p.alpha != 0) return rest;
  if (rest == 0) return std::copysign(rest, p.y);
  return (rest < 0) != (p.y < 0) ? rest + p.y : rest;
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
Real Clip(Real x, Real low, Real high) { return std::min(std::max(x, low), high); }

Real Gelu(const Point& p) {
  const double x = p.x;
  if (p.alpha == 0) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMFIT_REAL(expression) [](const Point& p) -> Real { return expression; }
#define MEMFIT_INTEGER(expression) \
  [](Integer x, Integer y, const Point& p) -> std::optional<Integer> { return expression; }
// NOLINTEND(bugprone-macro-parentheses)

std::vector<Entry> ElementwiseKernels() {
  return {
      Kernel("Abs", MEMFIT_REAL(std::abs(p.x))),
      Kernel("Acos", MEMFIT_REAL(std::acos(double(p.x)))),
      Kernel("Acosh", MEMFIT_REAL(std::acosh(double(p.x)))),
      Kernel("Add", MEMFIT_REAL(p.x + p.y), MEMFIT_INTEGER(x + y)),
      Kernel("And", MEMFIT_REAL(p.x != 0 && p.y != 0)),
      Kernel("Asin", MEMFIT_REAL(std::asin(double(p.x)))),
      Kernel("Asinh", MEMFIT_REAL(std::asinh(double(p.x)))),
      Kernel("Atan", MEMFIT_REAL(std::atan(double(p.x)))),
      Kernel("Atanh", MEMFIT_REAL(std::atanh(double(p.x)))),
      {"BitCast", BitCast},
      Kernel("BitShift", nullptr, Shift),
      Kernel("BitwiseAnd", nullptr, MEMFIT_INTEGER(x & y)),
      Kernel("BitwiseNot", nullptr, MEMFIT_INTEGER(~x)),
      Kernel("BitwiseOr", nullptr, MEMFIT_INTEGER(x | y)),
      Kernel("BitwiseXor", nullptr, MEMFIT_INTEGER(x ^ y)),
      {"Cast", Cast},
      Kernel("Ceil", MEMFIT_REAL(std::ceil(p.x))),
      Kernel("Clip", MEMFIT_REAL(Clip(p.x, p.y, p.z))),
      Kernel("Cos", MEMFIT_REAL(std::cos(double(p.x)))),
      Kernel("Cosh", MEMFIT_REAL(std::cosh(double(p.x)))),
      Kernel("Div", MEMFIT_REAL(p.x / p.y),
             MEMFIT_INTEGER(y == 0 ? std::nullopt : std::optional(x / y))),
      Kernel("Elu", MEMFIT_REAL(p.x < 0 ? p.alpha * std::expm1(double(p.x)) : p.x)),
      Kernel("Equal", MEMFIT_REAL(p.x == p.y)),
      Kernel("Erf", MEMFIT_REAL(std::erf(double(p.x)))),
      Kernel("Exp", MEMFIT_REAL(std::exp(double(p.x)))),
      Kernel("Expm1", MEMFIT_REAL(std::expm1(double(p.x)))),
      Kernel("Floor", MEMFIT_REAL(std::floor(p.x))),
      Kernel("Gelu", Gelu),
      Kernel("Greater", MEMFIT_REAL(p.x > p.y)),
      Kernel("GreaterOrEqual", MEMFIT_REAL(p.x >= p.y)),
      Kernel("HardSigmoid", MEMFIT_REAL(Clip(p.alpha * p.x + p.beta, 0, 1))),
      Kernel("HardSwish", MEMFIT_REAL(p.x * Clip(p.x / 6 + 0.5, 0, 1))),
      Kernel("IsInf", MEMFIT_REAL(std::isinf(p.x) && (p.x < 0 ? p.alpha : p.beta) != 0)),
      Kernel("IsNaN", MEMFIT_REAL(std::isnan(p.x))),
      Kernel("LeakyRelu", MEMFIT_REAL(p.x < 0 ? p.alpha * p.x : p.x)),
      Kernel("Less", MEMFIT_REAL(p.x < p.y)),
      Kernel("LessOrEqual", MEMFIT_REAL(p.x <= p.y)),
      Kernel("Log", MEMFIT_REAL(std::log(double(p.x)))),
      Kernel("Log1p", MEMFIT_REAL(std::log1p(double(p.x)))),
      {"Max", Extreme<std::greater<>>},
      {"Min", Extreme<std::less<>>},
      Kernel("Mish", MEMFIT_REAL(p.x * std::tanh(Softplus(p.x)))),
      Kernel("Mod", Modulo,
             MEMFIT_INTEGER(y == 0 ? std::nullopt : std::optional(Integer(Modulo(p))))),
      Kernel("Mul", MEMFIT_REAL(p.x * p.y), MEMFIT_INTEGER(WrappingProduct(x, y))),
      Kernel("Neg", MEMFIT_REAL(-p.x)),
      Kernel("Not", MEMFIT_REAL(p.x == 0)),
      Kernel("Or", MEMFIT_REAL(p.x != 0 || p.y != 0)),
      Kernel("PRelu", MEMFIT_REAL(p.x < 0 ? p.y * p.x : p.x)),
      Kernel("Pow", MEMFIT_REAL(std::pow(double(p.x), double(p.y))), IntegerPower),
      Kernel("Reciprocal", MEMFIT_REAL(1 / p.x)),
      Kernel("Relu", MEMFIT_REAL(p.x < 0 ? 0 : p.x)),
      Kernel("Round", MEMFIT_REAL(std::nearbyint(p.x))),
      Kernel("Selu", MEMFIT_REAL(p.beta * (p.x < 0 ? p.alpha * std::expm1(double(p.x)) : p.x))),
      Kernel("Sigmoid", MEMFIT_REAL(Sigmoid(p.x))),
      Kernel("Sign", MEMFIT_REAL(p.x > 0   ? 1
                                 : p.x < 0 ? -1
                                           : p.x)),
      Kernel("Sin", MEMFIT_REAL(std::sin(double(p.x)))),
      Kernel("Sinh", MEMFIT_REAL(std::sinh(double(p.x)))),
      Kernel("Softplus", MEMFIT_REAL(Softplus(p.x))),
      Kernel("Sqrt", MEMFIT_REAL(std::sqrt(double(p.x)))),
      Kernel("Sub", MEMFIT_REAL(p.x - p.y), MEMFIT_INTEGER(x - y)),
      Kernel("Swish", MEMFIT_REAL(p.x * Sigmoid(p.alpha * p.x))),
      Kernel("Tan", MEMFIT_REAL(std::tan(double(p.x)))),
      Kernel("Tanh", MEMFIT_REAL(std::tanh(double(p.x)))),
      Kernel("Where", MEMFIT_REAL(p.x != 0 ? p.y : p.z)),
      Kernel("Xor", MEMFIT_REAL((p.x != 0) != (p.y != 0))),
  };
}

}  // namespace memfit::reference
