// ONNX Runtime's matrix products and convolutions with fused transposes or activations.
#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/window.h"

namespace memfit {
namespace {

// An activation that can be fused, and the names of its parameters in order.
struct Activation {
  std::string_view name;
  int count = 0;
  std::string_view parameters[2] = {};
};

constexpr Activation kActivations[] = {
    {"Celu", 1, {"alpha"}},
    {"Clip", 2, {"min", "max"}},
    {"Elu", 1, {"alpha"}},
    {"HardSigmoid", 2, {"alpha", "beta"}},
    {"HardSwish"},
    {"LeakyRelu", 1, {"alpha"}},
    {"ParametricSoftplus", 2, {"alpha", "beta"}},
    {"Relu"},
    {"ScaledTanh", 2, {"alpha", "beta"}},
    {"Selu", 2, {"alpha", "gamma"}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", 1, {"alpha"}},
};

ValueId Scaled(Builder& builder, ValueId x, float factor) {
  if (factor == 1 || !x) return x;
  return builder.Emit("Mul", {x, builder.Scalar(builder.type(x).dtype, factor)});
}

// Reads the parameters of an activation. FusedConv lists them in `activation_params`, and FusedGemm
// has an attribute for each.
absl::StatusOr<Attributes> ReadParameters(const Activation& activation, const Attributes& given) {
  Attributes parameters;
  const auto* list = std::get_if<Floats>(given.Find("activation_params"));
  for (int i = 0; i < activation.count; ++i) {
    const std::string_view name = activation.parameters[i];
    const Attribute* own = given.Find(absl::StrCat("activation_", name));
    if (own == nullptr && (list == nullptr || std::ssize(*list) != activation.count))
      return Invalid("the activation ", activation.name, " needs its parameter '", name, "'");
    parameters.Set(name, own != nullptr ? *own : Attribute((*list)[i]));
  }
  return parameters;
}

absl::StatusOr<Values> Activate(Builder& builder, ValueId x, const Attributes& attributes) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (!attributes.Has("activation")) return Values{x};
  const std::string_view name = attributes.String("activation");
  const Activation* activation = std::ranges::find(kActivations, name, &Activation::name);
  if (activation == std::end(kActivations))
    return Invalid("the activation '", name, "' is not supported");
  MEMFIT_ASSIGN_OR_RETURN(const Attributes parameters, ReadParameters(*activation, attributes));
  if (name == "Clip") {
    const DType dtype = builder.type(x).dtype;
    return Values{builder.Emit("Clip", {x, builder.Scalar(dtype, parameters.Float("min")),
                                        builder.Scalar(dtype, parameters.Float("max"))})};
  }
  if (name == "ScaledTanh" || name == "ParametricSoftplus") {
    const ValueId curve = builder.Emit(name == "ScaledTanh" ? "Tanh" : "Softplus",
                                       {Scaled(builder, x, parameters.Float("beta"))});
    return Values{Scaled(builder, curve, parameters.Float("alpha"))};
  }
  return Values{builder.Emit(name, {x}, parameters)};
}

Attributes WithoutActivation(const Attributes& attributes) {
  Attributes rest;
  for (const auto& [name, value] : attributes) {
    if (!name.starts_with("activation")) rest.Set(name, value);
  }
  return rest;
}

absl::StatusOr<Values> ExpandFusedGemm(Builder& builder, const Node& node) {
  return Activate(builder, builder.Emit("Gemm", node.inputs, WithoutActivation(node.attributes)),
                  node.attributes);
}

// Z is added before the activation.
absl::StatusOr<Values> ExpandFusedConv(Builder& builder, const Node& node) {
  ValueId result = builder.Emit("Conv", {node.inputs[0], node.inputs[1], node.inputs[2]},
                                WithoutActivation(node.attributes));
  MEMFIT_RETURN_IF_ERROR(builder.status());
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 3, builder.type(result).shape));
  if (node.inputs[3]) result = builder.Emit("Add", {result, node.inputs[3]});
  return Activate(builder, result, node.attributes);
}

// The input, the weights and the result all have their channels last.
absl::StatusOr<Values> ExpandNhwcConv(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  const int rank = input.rank();
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 3));
  MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(node.inputs[1]), rank, rank));
  const Ints channels_first = ConcatShapes({{0, rank - 1}, AxisRange(1, rank - 1)});
  const ValueId result =
      builder.Emit("Conv",
                   {builder.Transpose(node.inputs[0], channels_first),
                    builder.Transpose(node.inputs[1], channels_first), node.inputs[2]},
                   node.attributes);
  return Values{builder.Transpose(result, ConcatShapes({{0}, AxisRange(2, rank), {1}}))};
}

// `transBatchA` moves A's first axis behind the batch axes. `transA` then swaps the last two axes,
// unless A is a vector. B is treated likewise.
absl::StatusOr<Values> ExpandFusedMatMul(Builder& builder, const Node& node) {
  Values factors = node.inputs;
  for (const int side : {0, 1}) {
    const auto is_set = [&](std::string_view flag) {
      const std::string name = absl::StrCat(flag, side == 0 ? "A" : "B");
      return node.attributes.Has(name) && node.attributes.Int(name) != 0;
    };
    const int rank = builder.type(node.inputs[side]).rank();
    Ints order = AxisRange(0, rank);
    if (is_set("transBatch")) {
      if (rank < 3 || builder.type(node.inputs[1 - side]).rank() != rank)
        return Invalid("'transBatchA' and 'transBatchB' need inputs of one rank, of at least 3");
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    }
    if (is_set("trans") && rank >= 2) std::swap(order[rank - 2], order[rank - 1]);
    factors[side] = builder.Transpose(factors[side], order);
  }
  return Values{Scaled(builder, builder.Emit("MatMul", factors), node.attributes.Float("alpha"))};
}

absl::StatusOr<Values> ExpandGemmFastGelu(Builder& builder, const Node& node) {
  const ValueId product = builder.Emit("MatMul", {node.inputs[0], node.inputs[1]});
  return Values{builder.Emit("com.microsoft.FastGelu", {product, node.inputs[2]})};
}

}  // namespace

std::vector<Op> ContribProductOps() {
  const AttributeSpec alpha = {"alpha", 1.0f}, trans_a = {"transA", 0}, trans_b = {"transB", 0},
                      group = {"group", 1}, kernel_shape = Optional<Ints>("kernel_shape"),
                      activation = Optional<std::string>("activation");
  return {
      {.name = "com.microsoft.FusedMatMul",
       .types = kFloats,
       .inputs = {{"A"}, {"B"}},
       .attributes = {alpha, trans_a, trans_b, {"transBatchA", 0}, {"transBatchB", 0}},
       .expand = ExpandFusedMatMul},
      {.name = "com.microsoft.TransposeMatMul",
       .types = kFloats,
       .inputs = {{"A"}, {"B"}},
       .attributes = {alpha, trans_a, trans_b},
       .expand = ExpandFusedMatMul},
      {.name = "com.microsoft.FusedGemm",
       .types = kFloats,
       .inputs = {{"A"}, {"B"}, OptionalInput("C")},
       .attributes = {alpha,
                      {"beta", 1.0f},
                      trans_a,
                      trans_b,
                      activation,
                      Optional<float>("activation_alpha"),
                      Optional<float>("activation_beta"),
                      Optional<float>("activation_gamma")},
       .expand = ExpandFusedGemm},
      {.name = "com.microsoft.GemmFastGelu",
       .types = kFloats,
       .inputs = {{"X"}, {"W"}, OptionalInput("bias")},
       .expand = ExpandGemmFastGelu},
      {.name = "com.microsoft.FusedConv",
       .types = kFloats,
       .inputs = {{"X"}, {"W"}, OptionalInput("B"), OptionalInput("Z")},
       .attributes = WindowAttributes(
           {group, kernel_shape, activation, Optional<Floats>("activation_params")}),
       .expand = ExpandFusedConv},
      {.name = "com.microsoft.NhwcConv",
       .types = kFloats,
       .inputs = {{"X"}, {"W"}, OptionalInput("B")},
       .attributes = WindowAttributes({group, kernel_shape}),
       .expand = ExpandNhwcConv},
  };
}

}  // namespace memfit
