// Ops whose every output element comes from the input elements at its own index.
#include <cmath>
#include <limits>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/legacy_broadcast.h"
#include "memfit/graph/rewrites/elementwise_patterns.h"

namespace memfit {
namespace {

absl::StatusOr<Types> InferAs(DType dtype, const Operands& operands) {
  TensorType result{.dtype = dtype};
  for (const TensorType* input : operands.inputs) {
    if (input == nullptr) continue;
    MEMFIT_ASSIGN_OR_RETURN(result.shape, Broadcast(result.shape, input->shape));
  }
  return Types{result};
}

absl::StatusOr<Types> InferArithmetic(Operands& in) { return InferAs(in[0].dtype, in); }
absl::StatusOr<Types> InferPredicate(Operands& in) { return InferAs(DType::kBool, in); }
absl::StatusOr<Types> InferWhere(Operands& in) { return InferAs(in[1].dtype, in); }

// The `infer` of an op whose other inputs must broadcast to the shape of the first.
absl::StatusOr<Types> InferLikeFirst(Operands& in) {
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    if (in.has(i))
      MEMFIT_RETURN_IF_ERROR(
          CheckBroadcastsTo(absl::StrCat("input ", i), in[i].shape, in[0].shape));
  }
  return Types{in[0]};
}

absl::StatusOr<Types> InferCast(Operands& in) {
  const std::optional<DType> dtype = DTypeFromNumber(in.attributes.Int("to"));
  if (!dtype) return Invalid("the element type ", in.attributes.Int("to"), " is not supported");
  if (dtype == DType::kFloat8E8M0 && in.attributes.Has("round_mode"))
    MEMFIT_RETURN_IF_ERROR(CheckChoice(in.attributes, "round_mode", {"up", "down", "nearest"}));
  return InferAs(*dtype, in);
}

absl::StatusOr<Types> InferBitCast(Operands& in) {
  const std::optional<DType> dtype = DTypeFromNumber(in.attributes.Int("to"));
  if (!dtype || BitWidth(*dtype) != BitWidth(in[0].dtype))
    return Invalid("'to' must be a supported type as wide as ", Name(in[0].dtype));
  return InferAs(*dtype, in);
}

absl::StatusOr<Types> InferBitShift(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(in.attributes, "direction", {"LEFT", "RIGHT"}));
  return InferArithmetic(in);
}

absl::StatusOr<Types> InferGelu(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(in.attributes, "approximate", {"none", "tanh"}));
  return Types{in[0]};
}

Op Unary(std::string_view name, TypeSet types, std::vector<AttributeSpec> attributes = {},
         decltype(Op::infer) infer = InferSame) {
  return {name, types, {{"X"}}, std::move(attributes), 1, infer, true};
}

Op Binary(std::string_view name, TypeSet types, decltype(Op::infer) infer = InferArithmetic,
          std::vector<InputSpec> inputs = {{"A"}, {"B"}}) {
  return {.name = name,
          .types = types,
          .inputs = std::move(inputs),
          .infer = infer,
          .elementwise = true,
          .upgrade = UpgradeBroadcast};
}

Op With(Op op, decltype(Op::recognize) recognize) {
  op.recognize = recognize;
  return op;
}

absl::StatusOr<Values> ExpandSum(Builder& builder, const Node& node) {
  return Values{FoldInPairs(builder, "Add", node.inputs)};
}

absl::StatusOr<Values> ExpandMean(Builder& builder, const Node& node) {
  const ValueId count = builder.Scalar(builder.type(node.inputs[0]).dtype, node.inputs.size());
  return Values{builder.Emit("Div", {FoldInPairs(builder, "Add", node.inputs), count})};
}

absl::StatusOr<Values> ExpandCastLike(Builder& builder, const Node& node) {
  Attributes attributes = node.attributes;
  attributes.Set("to", static_cast<int64_t>(builder.type(node.inputs[1]).dtype));
  return Values{builder.Emit("Cast", {node.inputs[0]}, std::move(attributes))};
}

absl::StatusOr<Values> ExpandDropout(Builder& builder, const Node& node) {
  if (node.attributes.Int("training_mode") != 0) return Invalid("training is not supported");
  const ValueId kept = builder.Scalar(DType::kBool, 1);
  const Shape shape = builder.type(node.inputs[0]).shape;
  return Values{node.inputs[0], builder.Emit("Expand", {kept}, {{"shape", shape}})};
}

// An omitted bound of Clip is the end of the type's finite range.
void AddDefaultBounds(Builder& builder, Node& node) {
  const DType dtype = builder.type(node.inputs[0]).dtype;
  if (!IsFloat(dtype)) return;  // No integer lies beyond the defaults.
  const double largest = dtype == DType::kFloat16    ? 65504
                         : dtype == DType::kBFloat16 ? 0x1.fep127
                         : dtype == DType::kFloat32  ? std::numeric_limits<float>::max()
                                                     : std::numeric_limits<double>::max();
  if (!node.inputs[1]) node.inputs[1] = builder.Scalar(dtype, -largest);
  if (!node.inputs[2]) node.inputs[2] = builder.Scalar(dtype, largest);
}

// From opset 6 to 10 the bounds default to the ends of float32's range, whatever the type.
absl::Status UpgradeClip(const OnnxOrigin& origin, Node& node, Graph& graph) {
  if (origin.opset >= 6 && origin.opset < 11 && node.inputs.size() == 1) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    if (!node.attributes.Has("min")) node.attributes.Set("min", -kLargest);
    if (!node.attributes.Has("max")) node.attributes.Set("max", kLargest);
  }
  MoveToInput("min", 1, node, graph);
  MoveToInput("max", 2, node, graph);
  return absl::OkStatus();
}

absl::Status UpgradeDropout(const OnnxOrigin& /*origin*/, Node& node, Graph& /*graph*/) {
  if (const auto* is_test = std::get_if<int64_t>(node.attributes.Find("is_test"))) {
    const auto* ratio = std::get_if<float>(node.attributes.Find("ratio"));
    if (*is_test == 0 && (ratio == nullptr || *ratio != 0)) node.attributes.Set("training_mode", 1);
    node.attributes.Erase("is_test");
  }
  node.attributes.Erase("ratio");
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> ElementwiseOps() {
  // These two only concern the 8-bit floats.
  const AttributeSpec saturate = Optional<int64_t>("saturate");
  const AttributeSpec round_mode = Optional<std::string>("round_mode");
  constexpr TypeSet kWhole = kNumbers & ~kFloats;
  const std::vector<InputSpec> many = {{"inputs", Arity::kMany}};
  std::vector<Op> ops = {
      Unary("Abs", kNumbers),
      Unary("Neg", kSigned),
      Unary("Relu", kSigned),
      Unary("Sign", kNumbers),
      Unary("Not", kBools),
      Unary("LeakyRelu", kFloats, {{"alpha", 0.01f}}),
      Unary("Elu", kFloats, {{"alpha", 1.0f}}),
      Unary("Selu", kFloats, {{"alpha", 1.67326319f}, {"gamma", 1.05070102f}}),
      Unary("HardSigmoid", kFloats, {{"alpha", 0.2f}, {"beta", 0.5f}}),
      With(Unary("Gelu", kFloats, {{"approximate", "none"}}, InferGelu), RecognizeGelu),
      With(Unary("HardSwish", kFloats), RecognizeHardSwish),
      With(Unary("Swish", kFloats, {{"alpha", 1.0f}}), RecognizeSwish),
      Unary("IsNaN", kFloats | kFloat8s, {}, InferPredicate),
      Unary("IsInf", kFloats | kFloat8s, {{"detect_negative", 1}, {"detect_positive", 1}},
            InferPredicate),
      With(Unary("Cast", kTensors, {Required<int64_t>("to"), saturate, round_mode}, InferCast),
           RecognizeNeedlessCast),
      {.name = "BitCast",
       .inputs = {{.name = "X", .stored = true}},
       .attributes = {Required<int64_t>("to")},
       .infer = InferBitCast,
       .elementwise = true},
      {.name = "BitShift",
       .types = kWhole,
       .inputs = {{"X"}, {"Y"}},
       .attributes = {{"direction", "LEFT", Presence::kRequired}},
       .infer = InferBitShift,
       .elementwise = true},
      Unary("BitwiseNot", kWhole),
      {.name = "PRelu",
       .types = kNumbers,
       .inputs = {{"X"}, {"slope"}},
       .infer = InferLikeFirst,
       .elementwise = true,
       .upgrade = UpgradeSlope},
      Binary("Equal", kTensors, InferPredicate),
      {"Mod", kNumbers, {{"A"}, {"B"}}, {{"fmod", 0}}, 1, InferArithmetic, true},
      Binary("Pow", kSigned, InferArithmetic, {{"X"}, TypedInput("Y", kNumbers)}),
      {"Where", kTensors, {TypedInput("condition", kBools), {"X"}, {"Y"}}, {}, 1, InferWhere, true},
      With({"Max", kNumbers, many, {}, 1, InferArithmetic, true}, RecognizeVariadicMinMax),
      {"Min", kNumbers, many, {}, 1, InferArithmetic, true},
      {.name = "Clip",
       .types = kNumbers,
       .inputs = {{"X"}, OptionalInput("min"), OptionalInput("max")},
       .infer = InferLikeFirst,
       .elementwise = true,
       .upgrade = UpgradeClip,
       .add_defaults = AddDefaultBounds},
      {.name = "Sum", .types = kFloats, .inputs = many, .expand = ExpandSum},
      {.name = "Mean", .types = kFloats, .inputs = many, .expand = ExpandMean},
      {.name = "CastLike",
       .inputs = {{"X"}, TypedInput("like", kTensors)},
       .attributes = {saturate, round_mode},
       .expand = ExpandCastLike},
      {.name = "Dropout",
       .types = kFloats,
       .inputs = {{"X"}, OptionalInput("ratio", kFloats), OptionalInput("training_mode", kBools)},
       .attributes = {{"training_mode", 0}, Optional<int64_t>("seed")},
       .max_outputs = 2,
       .expand = ExpandDropout,
       .upgrade = UpgradeDropout},
      AlignAxesOp(),
  };
  for (const char* name :
       {"Acos",    "Acosh", "Asin",  "Asinh",    "Atan", "Atanh", "Ceil", "Cos",        "Cosh",
        "Erf",     "Exp",   "Expm1", "Floor",    "Log",  "Log1p", "Mish", "Reciprocal", "Round",
        "Sigmoid", "Sin",   "Sinh",  "Softplus", "Sqrt", "Tan",   "Tanh"}) {
    ops.push_back(Unary(name, kFloats));
  }
  for (const char* name : {"Add", "Div", "Mul", "Sub"}) ops.push_back(Binary(name, kNumbers));
  for (const char* name : {"And", "Or", "Xor"}) ops.push_back(Binary(name, kBools));
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"})
    ops.push_back(Binary(name, kWhole));
  for (const char* name : {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}) {
    ops.push_back(Binary(name, kNumbers, InferPredicate));
  }
  return ops;
}

}  // namespace memfit
