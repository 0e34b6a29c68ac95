#include "memfit/kernels/elementwise_ops.h"

#include <algorithm>
#include <string_view>

namespace memfit {
namespace {

using enum ElementwiseKind;

constexpr int kCheap = 3, kTranscendental = 16;

struct Row {
  std::string_view op;
  ElementwiseKind kind = kOther;
  int cost = kCheap;
  std::string_view alpha, beta;  // The names of the attributes behind the Coefficients.
};

// An op that is not listed has the defaults of Row.
constexpr Row kRows[] = {
    {"Acos", kOther, kTranscendental},
    {"Acosh", kOther, kTranscendental},
    {"Add", kAdd},
    {"Asin", kOther, kTranscendental},
    {"Asinh", kOther, kTranscendental},
    {"Atan", kOther, kTranscendental},
    {"Atanh", kOther, kTranscendental},
    {"BitCast", kBitCast},
    {"BitShift", kOther, kCheap, "direction"},
    {"Cast", kCast},
    {"Clip", kClip},
    {"Cos", kOther, kTranscendental},
    {"Cosh", kOther, kTranscendental},
    {"Dequantize", kDequantize},
    {"Div", kDivision},
    {"Elu", kOther, kTranscendental, "alpha"},
    {"Erf", kOther, kTranscendental},
    {"Exp", kOther, kTranscendental},
    {"Expm1", kOther, kTranscendental},
    {"Gelu", kGelu, kTranscendental, "approximate"},
    {"HardSigmoid", kOther, kCheap, "alpha", "beta"},
    {"IsInf", kOther, kCheap, "detect_negative", "detect_positive"},
    {"LeakyRelu", kOther, kCheap, "alpha"},
    {"Log", kOther, kTranscendental},
    {"Log1p", kOther, kTranscendental},
    {"Max", kVariadic},
    {"Min", kVariadic},
    {"Mish", kOther, kTranscendental},
    {"Mod", kDivision, kCheap, "fmod"},
    {"Mul", kMul},
    {"Pow", kPow},
    {"Quantize", kQuantize, 8, "saturate"},
    {"Relu", kRelu},
    {"Selu", kOther, kTranscendental, "alpha", "gamma"},
    {"Sigmoid", kOther, kTranscendental},
    {"Sin", kOther, kTranscendental},
    {"Sinh", kOther, kTranscendental},
    {"Softplus", kOther, kTranscendental},
    {"Swish", kOther, kTranscendental, "alpha"},
    {"Tan", kOther, kTranscendental},
    {"Tanh", kOther, kTranscendental},
};

Row RowOf(const Op& op) {
  const Row* row = std::ranges::find(kRows, op.name, &Row::op);
  return row != std::end(kRows) ? *row : Row();
}

float Coefficient(const Stage& stage, std::string_view attribute) {
  const Attribute* value = stage.attributes.Find(attribute);
  if (value == nullptr) return 0;
  if (const auto* real = std::get_if<float>(value)) return *real;
  if (const auto* integer = std::get_if<int64_t>(value)) return *integer;
  return *value != stage.op->FindAttribute(attribute)->value;
}

}  // namespace

ElementwiseKind ElementwiseKindOf(const Op& op) { return RowOf(op).kind; }

int ElementwiseCostOf(const Op& op) { return RowOf(op).cost; }

Coefficients CoefficientsOf(const Stage& stage) {
  const Row row = RowOf(*stage.op);
  return {Coefficient(stage, row.alpha), Coefficient(stage, row.beta)};
}

}  // namespace memfit
