#include "memfit/graph/rewrites/norm_patterns.h"

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/patterns.h"

namespace memfit {
namespace {

// If `value` is v to the power `exponent`, written as a Pow or a Sqrt, returns v.
ValueId UnderRoot(Builder& builder, ValueId value, double exponent = 0.5) {
  const std::optional<Node> power = builder.SoleProducer(value, "Pow");
  if (power && builder.NumberIn(power->inputs[1]) == exponent) return power->inputs[0];
  const std::optional<Node> root = builder.SoleProducer(value, "Sqrt");
  return root && exponent == 0.5 ? root->inputs[0] : ValueId();
}

// If `value` is 1 / sqrt(v), returns v.
ValueId UnderInverseRoot(Builder& builder, ValueId value) {
  if (const std::optional<Node> inverse = builder.SoleProducer(value, "Reciprocal")) {
    return UnderRoot(builder, inverse->inputs[0]);
  }
  const std::optional<Node> quotient = builder.SoleProducer(value, "Div");
  if (quotient && builder.NumberIn(quotient->inputs[0]) == 1)
    return UnderRoot(builder, quotient->inputs[1]);
  return UnderRoot(builder, value, -0.5);
}

struct Mean {
  ValueId of;
  Ints axes;
};

std::optional<Mean> MeanIn(const Builder& builder, ValueId value) {
  const std::optional<Node> node = builder.Producer(value, "ReduceMean");
  if (!node || node->attributes.Int("keepdims") == 0) return std::nullopt;
  Mean mean{node->inputs[0], node->attributes.List("axes")};
  std::ranges::sort(mean.axes);
  return mean;
}

// If `x` is y - mean(y) over `axes`, returns y.
ValueId Uncentred(const Builder& builder, ValueId x, const Ints& axes) {
  const std::optional<Node> difference = builder.Producer(x, "Sub");
  const std::optional<Mean> mean =
      difference ? MeanIn(builder, difference->inputs[1]) : std::nullopt;
  return mean && mean->of == difference->inputs[0] && mean->axes == axes ? mean->of : ValueId();
}

// Whether `square` is the square of `x`. Exporters may compute the centred `x` twice, so an equal
// difference counts too.
bool IsSquareOf(Builder& builder, ValueId square, ValueId x, const Ints& axes) {
  if (IsPolynomial(builder, square, x, {0, 0, 1})) return true;
  std::optional<Node> node = builder.Producer(square, "Pow");
  if (!node) node = builder.Producer(square, "Mul");
  const ValueId y = Uncentred(builder, x, axes);
  return node && y && Uncentred(builder, node->inputs[0], axes) == y &&
         IsPolynomial(builder, square, node->inputs[0], {0, 0, 1});
}

// If `variance` is mean(x^2) + epsilon, emits the norm that equals x / sqrt(variance).
ValueId Normalized(Builder& builder, ValueId x, ValueId variance) {
  const auto sum = variance ? PlusNumber(builder, variance) : std::nullopt;
  const std::optional<Mean> mean = sum ? MeanIn(builder, sum->first) : std::nullopt;
  const TensorType type = builder.type(x);
  if (!mean || mean->axes.empty() || !(IsHalf(type.dtype) || type.dtype == DType::kFloat32) ||
      builder.type(mean->of) != type || !IsSquareOf(builder, mean->of, x, mean->axes)) {
    return {};
  }
  // The norm ops reduce the last axes, so the reduced axes are transposed there and back.
  Ints order, back(type.rank());
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (std::ranges::count(mean->axes, axis) == 0) order.push_back(axis);
  }
  const int64_t first = order.size();
  order = ConcatShapes({order, mean->axes});
  for (int axis = 0; axis < type.rank(); ++axis) back[order[axis]] = axis;
  const ValueId y = Uncentred(builder, x, mean->axes);
  const ValueId norm =
      builder.Emit(y ? "LayerNormalization" : "RMSNormalization",
                   {builder.Transpose(y ? y : x, order), builder.Scalar(type.dtype, 1)},
                   {{"axis", first}, {"epsilon", static_cast<float>(sum->second)}});
  return builder.Transpose(norm, back);
}

// Returns the norm that makes `value`, if it has no shift yet, and `row` is known and has the shape
// of the normalised axes.
std::optional<Node> NormBefore(const Builder& builder, ValueId value, ValueId row) {
  std::optional<Node> norm = builder.SoleProducer(value, "LayerNormalization");
  if (!norm) norm = builder.SoleProducer(value, "RMSNormalization");
  if (!norm || norm->outputs.size() > 1 || !builder.IsKnown(row)) return std::nullopt;
  const Shape shape = builder.type(value).shape;
  const bool shifted = norm->inputs.size() > 2 && norm->inputs[2];
  const bool fits =
      builder.type(row).shape == Part(shape, norm->attributes.Int("axis"), shape.size());
  return fits && !shifted && builder.type(row).dtype == builder.type(norm->inputs[0]).dtype
             ? norm
             : std::nullopt;
}

}  // namespace

ValueId RecognizeRowNorm(Builder& builder, const Node& node) {
  const std::string_view op = node.op->name;
  if (op == "Div") return Normalized(builder, node.inputs[0], UnderRoot(builder, node.inputs[1]));
  if (op != "Mul" && op != "Add") return {};
  for (const int side : {0, 1}) {
    const ValueId x = node.inputs[side], other = node.inputs[1 - side];
    if (std::optional<Node> norm = NormBefore(builder, x, other)) {
      const bool takes_it =
          op == "Mul" ? builder.NumberIn(norm->inputs[1]) == 1 : norm->inputs.size() > 2;
      if (!takes_it) continue;
      norm->inputs[op == "Mul" ? 1 : 2] = other;
      return builder.Reissue(*std::move(norm));
    }
    if (op != "Mul") continue;
    if (const ValueId norm = Normalized(builder, x, UnderInverseRoot(builder, other))) return norm;
  }
  return {};
}

ValueId RecognizeLogSoftmax(Builder& builder, const Node& node) {
  if (node.op->name != "Sub") return {};
  const std::optional<Node> shifted = builder.Producer(node.inputs[0], "Sub"),
                            log = builder.SoleProducer(node.inputs[1], "Log");
  if (!shifted || !log) return {};
  const std::optional<Node> largest = builder.Producer(shifted->inputs[1], "ReduceMax"),
                            sum = builder.SoleProducer(log->inputs[0], "ReduceSum");
  if (!largest || !sum || largest->inputs[0] != shifted->inputs[0]) return {};
  const std::optional<Node> exp = builder.SoleProducer(sum->inputs[0], "Exp");
  const Ints& axes = sum->attributes.List("axes");
  if (!exp || exp->inputs[0] != node.inputs[0] || axes.size() != 1 ||
      largest->attributes.List("axes") != axes || largest->attributes.Int("keepdims") == 0 ||
      sum->attributes.Int("keepdims") == 0) {
    return {};
  }
  return builder.Emit("LogSoftmax", {shifted->inputs[0]}, {{"axis", axes[0]}});
}

}  // namespace memfit
