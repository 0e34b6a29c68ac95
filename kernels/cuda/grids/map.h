// The kernel for element-wise ops (see grid.h), and the epilogue of the other kernels. It runs a
// chain of ops in one launch, as a program for a small stack machine, which formula.h compiles.
// Every thread takes the same branches, and the stack stays in registers because it is shifted,
// never indexed.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_MAP_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_MAP_H_

#include <cmath>

#include "memfit/kernels/cuda/grids/lanes.h"

namespace memfit::cuda {

// clang-format off
enum class Code : uint8_t {
  // These push a value: the head's result (see formula.h), an operand, `alpha`, or a copy of the top.
  kHead, kLoad, kNumber, kDup,
  // These replace the top.
  kAbs, kAtan, kCeil, kCos, kElu, kErf, kExp, kFloor, kGelu, kGeluTanh, kHardSigmoid, kHardSwish,
  kIsInf, kIsNaN, kLeakyRelu, kLog, kMish, kNeg, kNonZero, kNot, kReciprocal, kRelu, kRound, kSame,
  kSelu, kSigmoid, kSign, kSin, kSoftplus, kSqrt, kSwish, kTanh,
  // These replace the top two.
  kAdd, kAnd, kAtLeast, kAtMost, kDiv, kEqual, kGreater, kGreaterOrEqual, kLess, kLessOrEqual, kMax,
  kMin, kMod, kMul, kOr, kPRelu, kPow, kSub, kXor,
  // This replaces the top three.
  kWhere,
};
// clang-format on

constexpr int ArityOf(Code code) {
  return code < Code::kAbs ? 0 : code < Code::kAdd ? 1 : code < Code::kWhere ? 2 : 3;
}

struct Instruction {
  Code code = Code::kSame;
  uint8_t operand = 0;
  bool narrows = false;  // The result is rounded to float16, or wrapped to int32.
  float alpha = 0;       // The op's Coefficients (kernels/elementwise_ops.h).
  float beta = 0;
};

MEMFIT_DEVICE float Sigmoid(float x) { return 1 / (1 + expf(-x)); }
MEMFIT_DEVICE float Softplus(float x) { return (x < 0 ? 0 : x) + log1pf(expf(-fabsf(x))); }
// CUDA's powf may be a few units in the last place off. Through float64, a result that float32 can
// hold is exact.
MEMFIT_DEVICE float Power(float x, float y) {
  return y == 2 ? x * x : static_cast<float>(pow(static_cast<double>(x), static_cast<double>(y)));
}
MEMFIT_DEVICE float Saturate(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }

// Applies an op that means the same for floats and integers. A unary op has its operand in `y`.
template <typename T>
MEMFIT_DEVICE T ApplyToAny(Code code, T x, T y) {
  // clang-format off
  switch (code) {
    case Code::kNonZero: return y != 0;
    case Code::kNot: return y == 0;
    case Code::kRelu: return y < 0 ? 0 : y;
    case Code::kSign: return y > 0 ? 1 : y < 0 ? -1 : y;
    case Code::kAnd: return x != 0 && y != 0;
    case Code::kAtLeast: return x < y ? y : x;
    case Code::kAtMost: return y < x ? y : x;
    case Code::kEqual: return x == y;
    case Code::kGreater: return x > y;
    case Code::kGreaterOrEqual: return x >= y;
    case Code::kLess: return x < y;
    case Code::kLessOrEqual: return x <= y;
    case Code::kMax: return y > x || y != y ? y : x;
    case Code::kMin: return y < x || y != y ? y : x;
    case Code::kOr: return x != 0 || y != 0;
    case Code::kXor: return (x != 0) != (y != 0);
    default: return y;
  }
  // clang-format on
}

MEMFIT_DEVICE int64_t Apply(const Instruction& op, int64_t x, int64_t y) {
  const uint64_t a = x, b = y;  // Unsigned, so that overflow wraps.
  // clang-format off
  switch (op.code) {
    case Code::kAbs: return y < 0 ? 0 - b : b;
    case Code::kNeg: return 0 - b;
    case Code::kAdd: return a + b;
    case Code::kMul: return a * b;
    case Code::kSub: return a - b;
    default: return ApplyToAny(op.code, x, y);
  }
  // clang-format on
}

MEMFIT_DEVICE float Apply(const Instruction& op, float x, float y) {
  // clang-format off
  switch (op.code) {
    case Code::kAbs: return fabsf(y);
    case Code::kAtan: return atanf(y);
    case Code::kCeil: return ceilf(y);
    case Code::kCos: return cosf(y);
    case Code::kElu: return y < 0 ? op.alpha * expm1f(y) : y;
    case Code::kErf: return erff(y);
    case Code::kExp: return expf(y);
    case Code::kFloor: return floorf(y);
    case Code::kGelu: return y * (erfcf(y * -0.70710678f) / 2);
    case Code::kGeluTanh: return y * Sigmoid(1.59576912f * (y + 0.044715f * y * y * y));
    case Code::kHardSigmoid: return Saturate(op.alpha * y + op.beta);
    case Code::kHardSwish: return y * Saturate(y / 6 + 0.5f);
    case Code::kIsInf: return fabsf(y) == INFINITY && (y < 0 ? op.alpha : op.beta) != 0;
    case Code::kIsNaN: return y != y;
    case Code::kLeakyRelu: return y < 0 ? op.alpha * y : y;
    case Code::kLog: return logf(y);
    case Code::kMish: return y * tanhf(Softplus(y));
    case Code::kNeg: return -y;
    case Code::kReciprocal: return 1 / y;
    case Code::kRound: return rintf(y);
    case Code::kSelu: return op.beta * (y < 0 ? op.alpha * expm1f(y) : y);
    case Code::kSigmoid: return Sigmoid(y);
    case Code::kSin: return sinf(y);
    case Code::kSoftplus: return Softplus(y);
    case Code::kSqrt: return sqrtf(y);
    case Code::kSwish: return y * Sigmoid(op.alpha * y);
    case Code::kTanh: return tanhf(y);
    case Code::kAdd: return x + y;
    case Code::kDiv: return x / y;
    case Code::kMod: {
      const float rest = fmodf(x, y);
      if (op.alpha != 0) return rest;
      return copysignf(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y);
    }
    case Code::kMul: return x * y;
    case Code::kPRelu: return x < 0 ? x * y : x;
    case Code::kPow: return Power(x, y);
    case Code::kSub: return x - y;
    default: return ApplyToAny(op.code, x, y);
  }
  // clang-format on
}

MEMFIT_DEVICE float Narrow(float value) { return static_cast<float>(static_cast<Half>(value)); }
MEMFIT_DEVICE int64_t Narrow(int64_t value) { return static_cast<int32_t>(value); }

// Applies `op` to each lane, and leaves the result in `y`. The ops in kCommon are unrolled over the
// lanes. The others run in a loop, to keep the code small.
template <Code... kCommon, typename T, int kWidth>
MEMFIT_DEVICE void ApplyToLanes(const Instruction& op, Lanes<T, kWidth> x, Lanes<T, kWidth>& y) {
  const auto apply = [&](Code code) {
    Unrolled<kWidth>([&](int i) { y[i] = Apply({code, 0, false, op.alpha, op.beta}, x[i], y[i]); });
    return true;
  };
  if (((op.code == kCommon && apply(kCommon)) || ...)) return;
  MEMFIT_NO_UNROLL
  for (int i = 0; i < kWidth; ++i) {
    y.Rotate(Apply(op, x[0], y[0]));
    x.Rotate(0);
  }
}

// A program for the stack machine, with its operands' layouts. Addresses: the output, then the
// operands.
struct Formula {
  static constexpr int kOperands = 6;
  static constexpr int kInstructions = 40;
  static constexpr int kDepth = 5;
  static constexpr int kAddresses = 1 + kOperands;

  // Runs the program in T, which is float or int64_t, and stores `count` of the output's elements
  // from `position` on. An empty program stores `head`.
  template <typename T, int kWidth>
  MEMFIT_DEVICE void Finish(Addresses at, int64_t position, int count,
                            Lanes<T, kWidth> head) const {
    Lanes<T, kWidth> stack[kDepth] = {head};  // The top comes first.
    MEMFIT_NO_UNROLL
    for (int i = 0; i < length; ++i) {
      const Instruction op = program[i];
      auto& top = stack[0];
      if (op.code < Code::kAbs) {
        Unrolled<kDepth - 1>([&](int j) { stack[kDepth - 1 - j] = stack[kDepth - 2 - j]; });
        if (op.code == Code::kLoad) {
          top = Load<T, kWidth>(operands[op.operand], at[1 + op.operand], position, count);
        } else if (op.code != Code::kDup) {
          Unrolled<kWidth>(
              [&](int j) { top[j] = op.code == Code::kHead ? head[j] : static_cast<T>(op.alpha); });
        }
      } else if (op.code == Code::kWhere) {
        Unrolled<kWidth>([&](int j) { top[j] = stack[2][j] != 0 ? stack[1][j] : top[j]; });
        Drop<2>(stack);
      } else {
        using enum Code;
        ApplyToLanes<kAdd, kRelu, kMul, kAtLeast, kAtMost, kSwish, kHardSwish, kGelu, kGeluTanh>(
            op, stack[1], top);
        if (op.code >= kAdd) Drop<1>(stack);
      }
      if (op.narrows) Unrolled<kWidth>([&](int j) { top[j] = Narrow(top[j]); });
    }
    Store(output, at[0], position, count, stack[0]);
  }

  // Removes the kCount entries just under the top of the stack.
  template <int kCount, typename T>
  static MEMFIT_DEVICE void Drop(T (&stack)[kDepth]) {
    Unrolled<kDepth - 1 - kCount>([&](int j) { stack[1 + j] = stack[1 + j + kCount]; });
  }

  int length = 0;
  Instruction program[kInstructions];
  Elements output;
  Elements operands[kOperands];
};

// The grid that runs a formula. With `has_head` it is the epilogue of an earlier launch, and reads
// that launch's result from the output.
template <typename T>
struct Map {
  static constexpr int kAddresses = Formula::kAddresses;
  static constexpr int kWidth = std::is_same_v<T, float> ? kQuad : 1;  // Elements per thread.

  static constexpr Map Of(int64_t elements, bool has_head, const Formula& formula) {
    return {(elements + kWidth - 1) / kWidth, elements, has_head, formula};
  }

  MEMFIT_DEVICE void operator()(Addresses at, int64_t thread) const {
    const int64_t position = thread * kWidth;
    const int present = AtMost(kWidth, elements - position);
    formula.Finish(
        at, position, present,
        has_head ? Load<T, kWidth>(formula.output, at[0], position, present) : Lanes<T, kWidth>{});
  }

  int64_t count = 0, elements = 0;
  bool has_head = false;
  Formula formula;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_MAP_H_
