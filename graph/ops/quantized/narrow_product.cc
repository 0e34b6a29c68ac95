// memfit's own products of narrow operands. The Quantized ones multiply 8-bit integers into exact
// int32 sums. The Mixed ones multiply floats by narrow weights, which they widen as they go. Each
// is derived from the definition of its float op.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/mixed.h"
#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/rewrites/narrow_product_patterns.h"

namespace memfit {
namespace {

// The shape that the float op `name` gives to the first two operands and `bias`, which may be null.
absl::StatusOr<Shape> ShapeOfFloatOp(std::string_view name, const Operands& in,
                                     const TensorType* bias = nullptr) {
  Operands floats{in.attributes, {in.inputs[0], in.inputs[1], bias}};
  MEMFIT_ASSIGN_OR_RETURN(const Types types, FindOp(name)->infer(floats));
  return types[0].shape;
}

// Every tile reads all of the inputs after the first two.
Footprints FootprintsOfNarrowMatMul(const Cut& cut) {
  Footprints footprints = FindOp("MatMul")->footprints(cut);
  for (size_t i = 2; i < footprints.size(); ++i) footprints[i] = {};
  return footprints;
}

// A zero point has the type of its elements, and is a scalar or has the shape `varying`.
absl::Status CheckZeroPoint(std::string_view name, const TensorType& type, DType dtype,
                            const Shape& varying = {}) {
  MEMFIT_RETURN_IF_ERROR(CheckDType(name, type.dtype, dtype));
  return type.rank() == 0 ? absl::OkStatus() : CheckShape(name, type.shape, varying);
}

absl::StatusOr<Types> InferQuantizedMatMul(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, ShapeOfFloatOp("MatMul", in));
  MEMFIT_RETURN_IF_ERROR(CheckZeroPoint("a_zero_point", in[2], in[0].dtype));
  MEMFIT_RETURN_IF_ERROR(CheckZeroPoint("b_zero_point", in[3], in[1].dtype,
                                        in[1].rank() > 1 ? Shape{shape.back()} : Shape()));
  return Types{{DType::kInt32, shape}};
}

absl::StatusOr<Types> InferQuantizedConv(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, ShapeOfFloatOp("Conv", in));
  MEMFIT_RETURN_IF_ERROR(CheckZeroPoint("x_zero_point", in[2], in[0].dtype));
  MEMFIT_RETURN_IF_ERROR(CheckZeroPoint("w_zero_point", in[3], in[1].dtype, {shape[1]}));
  return Types{{DType::kInt32, shape}};
}

// Checks a Mixed op's operands, given the shape that its scale must have.
absl::Status CheckMixed(const Operands& in, const Shape& scales) {
  if (in[0].elements() == 0 || in[1].elements() == 0) return Invalid("an operand is empty");
  const bool integers = !IsFloat(in[1].dtype);
  if (integers && !in.has(3)) return Invalid("integer weights need a 'scale'");
  if (in.has(3)) MEMFIT_RETURN_IF_ERROR(CheckShape("scale", in[3].shape, scales));
  if (!in.has(4)) return absl::OkStatus();
  if (!integers) return Invalid("only integer weights have a 'zero_point'");
  return CheckZeroPoint("zero_point", in[4],
                        in[4].dtype == DType::kFloat32 ? in[4].dtype : in[1].dtype, scales);
}

// Normalises `block_size` to at most the depth, which is also its default.
absl::StatusOr<Types> InferMixedMatMul(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], 2, 2));
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, ShapeOfFloatOp("MatMul", in));
  const int64_t depth = in[1].shape[0], columns = in[1].shape[1];
  const int64_t size = in.attributes.Has("block_size") ? in.attributes.Int("block_size") : kHuge;
  if (size < 1) return Invalid("'block_size' is ", size, ", but must be positive");
  in.attributes.Set("block_size", std::min(size, depth));
  if (in.has(2)) MEMFIT_RETURN_IF_ERROR(CheckShape("B", in[2].shape, {columns}));
  MEMFIT_RETURN_IF_ERROR(CheckMixed(in, {CeilDiv(depth, size), columns}));
  return Types{{DType::kFloat32, shape}};
}

template <bool kTransposed>
absl::StatusOr<Types> InferMixedConv(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape,
                          ShapeOfFloatOp(kTransposed ? "ConvTranspose" : "Conv", in, in.inputs[2]));
  if (!IsMixedWindow(in.attributes, kTransposed))
    return Invalid("the window is too large for this op, or has three axes");
  MEMFIT_RETURN_IF_ERROR(CheckMixed(in, {shape[1]}));
  return Types{{DType::kFloat32, shape}};
}

// The weights of a Mixed node, whose parameters still have the node's shapes.
QuantizedTensor WeightsOf(Builder& builder, const Node& node) {
  QuantizedTensor weights = {node.inputs[1], node.inputs[3], node.inputs[4]};
  const DType dtype = builder.type(weights.elements).dtype;
  if (!weights.zero_point && !IsFloat(dtype)) weights.zero_point = builder.Scalar(dtype, 0);
  return weights;
}

absl::StatusOr<Values> ExpandMixedMatMul(Builder& builder, const Node& node) {
  QuantizedTensor weights = WeightsOf(builder, node);
  const int64_t size = node.attributes.Int("block_size");
  const int64_t depth = builder.type(weights.elements).shape[0];
  if (weights.zero_point) {
    weights.block_size = size;
  } else if (weights.scale && size < depth) {
    weights.scale = RepeatedOverBlocks(builder, weights.scale, 0, size, depth);
  }
  const ValueId product = builder.Emit("MatMul", {node.inputs[0], Dequantized(builder, weights)});
  return Values{node.inputs[2] ? builder.Emit("Add", {product, node.inputs[2]}) : product};
}

// Dequantises the weights in a shape along which the output channels broadcast.
template <bool kTransposed>
absl::StatusOr<Values> ExpandMixedConv(Builder& builder, const Node& node) {
  QuantizedTensor weights = WeightsOf(builder, node);
  const Shape w = builder.type(weights.elements).shape;
  const int64_t group = node.attributes.Int("group"), taps = ElementCount(Part(w, 2, w.size()));
  Shape grouped = {w[0], w[1] * taps}, channels = {w[0], 1};
  if (kTransposed) {
    grouped = {group, w[0] / group, w[1], taps};
    channels = {group, 1, w[1], 1};
  }
  weights.elements = builder.Reshape(weights.elements, grouped);
  for (ValueId* parameter : {&weights.scale, &weights.zero_point}) {
    if (builder.type(*parameter).rank() > 0) *parameter = builder.Reshape(*parameter, channels);
  }
  if (builder.type(weights.zero_point).dtype == DType::kFloat32 && weights.zero_point) {
    weights.elements = builder.Emit("Sub", {builder.Cast(weights.elements, DType::kFloat32),
                                            std::exchange(weights.zero_point, {})});
  }
  return Values{builder.Emit(
      kTransposed ? "ConvTranspose" : "Conv",
      {node.inputs[0], builder.Reshape(Dequantized(builder, weights), w), node.inputs[2]},
      node.attributes)};
}

// An op with the attributes, the tiling and the flops of the float op `like` in `family`.
Op Derive(const std::vector<Op>& family, std::string_view like, Op own) {
  const Op& base = *std::ranges::find(family, like, &Op::name);
  own.attributes.insert(own.attributes.end(), base.attributes.begin(), base.attributes.end());
  if (own.footprints == nullptr) own.footprints = base.footprints;
  own.narrow = base.narrow;
  own.flops = base.flops;
  own.in_onnx = false;
  return own;
}

std::vector<InputSpec> MixedInputs(std::string_view first) {
  const auto stored = [](std::string_view name, Arity arity, TypeSet types) {
    return InputSpec{.name = name, .arity = arity, .types = types, .stored = true};
  };
  constexpr TypeSet kFloat32 = SetOf(DType::kFloat32);
  return {TypedInput(first, kFloat32), stored("W", Arity::kOne, kMixedWeights),
          OptionalInput("B", kFloat32), stored("scale", Arity::kOptional, kHalves | kFloat32),
          stored("zero_point", Arity::kOptional, kBytes | kNibbles | kFloat32)};
}

}  // namespace

std::vector<Op> NarrowProductOps() {
  const std::vector<Op> products = ProductOps(), convolutions = ConvolutionOps();
  const auto bytes = [](std::string_view name) { return TypedInput(name, kBytes); };
  return {
      Derive(products, "MatMul",
             {.name = "QuantizedMatMul",
              .types = kBytes,
              .inputs = {bytes("A"), bytes("B"), bytes("a_zero_point"), bytes("b_zero_point")},
              .infer = InferQuantizedMatMul,
              .recognize = RecognizeQuantizedMatMul,
              .footprints = FootprintsOfNarrowMatMul}),
      Derive(convolutions, "Conv",
             {.name = "QuantizedConv",
              .types = kBytes,
              .inputs = {bytes("X"), bytes("W"), bytes("x_zero_point"), bytes("w_zero_point")},
              .infer = InferQuantizedConv,
              .recognize = RecognizeQuantizedConv}),
      Derive(products, "MatMul",
             {.name = "MixedMatMul",
              .types = SetOf(DType::kFloat32),
              .inputs = MixedInputs("A"),
              .attributes = {Optional<int64_t>("block_size"), {"int8_activations", 0}},
              .infer = InferMixedMatMul,
              .expand = ExpandMixedMatMul,
              .recognize = RecognizeMixedMatMul,
              .footprints = FootprintsOfNarrowMatMul}),
      Derive(convolutions, "Conv",
             {.name = "MixedConv",
              .types = SetOf(DType::kFloat32),
              .inputs = MixedInputs("X"),
              .infer = InferMixedConv<false>,
              .expand = ExpandMixedConv<false>,
              .recognize = RecognizeMixedConv}),
      Derive(convolutions, "ConvTranspose",
             {.name = "MixedConvTranspose",
              .types = SetOf(DType::kFloat32),
              .inputs = MixedInputs("X"),
              .infer = InferMixedConv<true>,
              .expand = ExpandMixedConv<true>,
              .recognize = RecognizeMixedConvTranspose}),
  };
}

}  // namespace memfit
