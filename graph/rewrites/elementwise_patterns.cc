#include "memfit/graph/rewrites/elementwise_patterns.h"

#include <cmath>
#include <numbers>

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/patterns.h"

namespace memfit {
namespace {

// If `node` is x * gate(x), returns the gate's node.
std::optional<Node> GateOf(const Builder& builder, const Node& node, std::string_view gate) {
  if (node.op->name != "Mul") return std::nullopt;
  for (const int side : {0, 1}) {
    std::optional<Node> found = builder.SoleProducer(node.inputs[side], gate);
    if (found && found->inputs[0] == node.inputs[1 - side]) return found;
  }
  return std::nullopt;
}

// Patterns skip float64 nodes, because their constants are matched only to the precision of
// float32.
bool ReadsFloat64(const Builder& builder, const Node& node) {
  return !node.inputs.empty() && builder.type(node.inputs[0]).dtype == DType::kFloat64;
}

}  // namespace

ValueId RecognizeVariadicMinMax(Builder& builder, const Node& node) {
  const bool extreme = node.op->name == "Max" || node.op->name == "Min";
  return extreme && node.inputs.size() != 2 ? FoldInPairs(builder, node.op->name, node.inputs)
                                            : ValueId();
}

ValueId RecognizeNeedlessCast(Builder& builder, const Node& node) {
  if (node.op->name != "Cast") return {};
  const auto from = static_cast<int64_t>(builder.type(node.inputs[0]).dtype);
  return from == node.attributes.Int("to") ? node.inputs[0] : ValueId();
}

ValueId RecognizeSwish(Builder& builder, const Node& node) {
  const std::optional<Node> gate = GateOf(builder, node, "Sigmoid");
  return gate ? builder.Emit("Swish", gate->inputs) : ValueId();
}

ValueId RecognizeHardSwish(Builder& builder, const Node& node) {
  if (ReadsFloat64(builder, node)) return {};
  const std::optional<Node> gate = GateOf(builder, node, "HardSigmoid");
  if (!gate || gate->attributes.Float("alpha") != 1.0f / 6 ||
      gate->attributes.Float("beta") != 0.5f) {
    return {};
  }
  return builder.Emit("HardSwish", gate->inputs);
}

ValueId RecognizeGelu(Builder& builder, const Node& node) {
  if (ReadsFloat64(builder, node)) return {};
  const Product product = FactorsOf(builder, node);
  if (product.terms.size() != 2 || product.factor != 0.5) return {};
  for (const int side : {0, 1}) {
    const ValueId x = product.terms[side];
    const auto gate = PlusNumber(builder, product.terms[1 - side]);
    if (!gate || gate->second != 1) continue;
    const auto is = [&](std::string_view op, const Cubic& argument) {
      const std::optional<Node> found = builder.SoleProducer(gate->first, op);
      return found && IsPolynomial(builder, found->inputs[0], x, argument);
    };
    const double k = std::sqrt(2 / std::numbers::pi);
    if (is("Erf", {0, 1 / std::numbers::sqrt2})) return builder.Emit("Gelu", {x});
    if (is("Tanh", {0, k, 0, k * 0.044715}))
      return builder.Emit("Gelu", {x}, {{"approximate", "tanh"}});
  }
  return {};
}

}  // namespace memfit
