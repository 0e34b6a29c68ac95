// Rarer ops that ONNX itself defines as functions of others.
#include <cmath>
#include <numbers>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Writes formulas in the element type of a node's first input.
class Formula {
 public:
  Formula(Builder& builder, const Node& node)
      : Formula(builder, node, builder.type(node.inputs[0]).dtype) {}
  Formula(Builder& builder, const Node& node, DType dtype)
      : builder_(builder), node_(node), dtype_(dtype) {}

  ValueId operator()(std::string_view op, Values inputs, Attributes attributes = {}) const {
    return builder_.Emit(op, std::move(inputs), std::move(attributes));
  }
  ValueId operator()(double number) const { return builder_.Scalar(dtype_, number); }
  ValueId FloatAttribute(std::string_view name) const {
    return (*this)(node_.attributes.Float(name));
  }

 private:
  Builder& builder_;
  const Node& node_;
  DType dtype_;
};

// Celu is alpha (exp(x / alpha) - 1) where x is negative, and x itself elsewhere. Elu gives exp(u)
// - 1 without cancellation, but only for u <= 0, so for a negative alpha this uses exp(-u) (1 -
// exp(u)).
absl::StatusOr<Values> ExpandCelu(Builder& builder, const Node& node) {
  const Formula f(builder, node);
  const ValueId x = node.inputs[0];
  const float alpha = node.attributes.Float("alpha"), magnitude = std::abs(alpha);
  if (alpha == 1) return Values{f("Elu", {x})};
  const ValueId u = f("Div", {f("Min", {x, f(0)}), f(magnitude)});
  const ValueId curve = f("Elu", {u}, {{"alpha", magnitude}});
  if (alpha >= 0) return Values{f("Max", {curve, x})};
  return Values{f("Add", {f("Mul", {curve, f("Exp", {f("Neg", {u})})}), f("Relu", {x})})};
}

absl::StatusOr<Values> ExpandSoftsign(Builder& builder, const Node& node) {
  const Formula f(builder, node);
  return Values{f("Div", {node.inputs[0], f("Add", {f("Abs", node.inputs), f(1)})})};
}

absl::StatusOr<Values> ExpandThresholdedRelu(Builder& builder, const Node& node) {
  const Formula f(builder, node);
  return Values{f(
      "Where", {f("Greater", {node.inputs[0], f.FloatAttribute("alpha")}), node.inputs[0], f(0)})};
}

// Integers are shrunk as floats, because the attributes need not be whole.
absl::StatusOr<Values> ExpandShrink(Builder& builder, const Node& node) {
  if (const DType dtype = builder.type(node.inputs[0]).dtype; !IsFloat(dtype)) {
    const ValueId wide = builder.Cast(node.inputs[0], DType::kFloat64);
    return Values{builder.Cast(builder.Emit("Shrink", {wide}, node.attributes), dtype)};
  }
  const Formula f(builder, node);
  const ValueId x = node.inputs[0], bias = f.FloatAttribute("bias"),
                limit = f.FloatAttribute("lambd");
  const ValueId upper = f("Where", {f("Greater", {x, limit}), f("Sub", {x, bias}), f(0)});
  return Values{f("Where", {f("Less", {x, f("Neg", {limit})}), f("Add", {x, bias}), upper})};
}

absl::StatusOr<Values> ExpandMeanVariance(Builder& builder, const Node& node) {
  const Formula f(builder, node);
  const Attributes axes = {{"axes", node.attributes.List("axes")}};
  const ValueId centred = f("Sub", {node.inputs[0], f("ReduceMean", node.inputs, axes)});
  const ValueId variance = f("ReduceMean", {f("Mul", {centred, centred})}, axes);
  return Values{
      f("Div", {centred, f("Add", {f("Sqrt", {variance}), f.FloatAttribute("epsilon")})})};
}

absl::StatusOr<Values> ExpandCenterCropPad(Builder& builder, const Node& node) {
  const Shape shape = builder.type(node.inputs[0]).shape;
  Attributes attributes = node.attributes;
  if (!attributes.Has("axes")) attributes.Set("axes", AxisRange(0, shape.size()));
  MEMFIT_ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(attributes, shape.size()));
  const Ints& wanted = attributes.List("shape");
  MEMFIT_RETURN_IF_ERROR(CheckLimits({DType::kBool, wanted}));
  if (wanted.size() != axes.size()) return Invalid("'shape' must have ", axes.size(), " numbers");
  Ints pads(2 * axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = wanted[i] - shape[axes[i]];
    pads[i] = growth / 2;
    pads[axes.size() + i] = growth - pads[i];
  }
  return Values{builder.Emit("Pad", {node.inputs[0]}, {{"pads", pads}, {"axes", axes}})};
}

// Emits the window a0 - a1 cos(x) + a2 cos(2x), over one period.
absl::StatusOr<Values> CosineWindow(Builder& builder, const Node& node, double a0, double a1,
                                    double a2) {
  const int64_t size = node.attributes.Int("size");
  const Formula f(builder, node, DType::kFloat64);
  const double period = static_cast<double>(size) - (node.attributes.Int("periodic") == 0);
  const auto term = [&](double weight, double frequency) {
    const ValueId angle = f("Mul", {Iota(builder, DType::kFloat64, 0, size),
                                    f(2 * std::numbers::pi * frequency / period)});
    return f("Mul", {f("Cos", {angle}), f(weight)});
  };
  const ValueId sum = f("Add", {f("Sub", {f(a0), term(a1, 1)}), term(a2, 2)});
  return Values{f("Cast", {sum}, {{"to", node.attributes.Int("output_datatype")}})};
}

Op Window(std::string_view name, decltype(Op::expand) expand) {
  return {.name = name,
          .inputs = {{"size"}},
          .attributes = {Optional<int64_t>("size"), {"periodic", 1}, {"output_datatype", 1}},
          .expand = expand};
}

// The default coefficients are those of opsets 17 to 28, which stored graphs rely on.
absl::StatusOr<Values> ExpandHamming(Builder& builder, const Node& node) {
  const auto coefficient = [&](std::string_view name, double otherwise) {
    return node.attributes.Has(name) ? node.attributes.Float(name) : otherwise;
  };
  return CosineWindow(builder, node, coefficient("alpha", 25.0 / 46),
                      coefficient("beta", 21.0 / 46), 0);
}

absl::Status UpgradeHamming(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.opset < 29) return absl::OkStatus();
  if (!node.attributes.Has("alpha")) node.attributes.Set("alpha", 0.54f);
  if (!node.attributes.Has("beta")) node.attributes.Set("beta", 0.46f);
  return absl::OkStatus();
}

Op HammingWindow() {
  Op op = Window("HammingWindow", ExpandHamming);
  op.attributes.insert(op.attributes.end(), {Optional<float>("alpha"), Optional<float>("beta")});
  op.upgrade = UpgradeHamming;
  return op;
}

// AffineGrid multiplies each point of a regular grid in [-1, 1], with a 1 appended, by each matrix.
absl::StatusOr<Values> ExpandAffineGrid(Builder& builder, const Node& node) {
  const Ints& size = node.attributes.List("size");
  MEMFIT_RETURN_IF_ERROR(CheckLimits({DType::kBool, size}));
  if (size.size() != 4 && size.size() != 5) return Invalid("'size' must have 4 or 5 numbers");
  const int64_t rank = size.size() - 2;
  const TensorType theta = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckShape("theta", theta.shape, {size[0], rank, rank + 1}));
  const Formula f(builder, node);
  const Attributes column = {{"shape", ConcatShapes({Part(size, 2, size.size()), {1}})}};
  const bool corners = node.attributes.Int("align_corners") != 0;
  Values columns;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int64_t extent = size[2 + axis];
    const double step = 2.0 / std::max<int64_t>(extent - corners, 1);
    const ValueId line = f("Add", {f("Mul", {Iota(builder, theta.dtype, 0, extent), f(step)}),
                                   f(corners ? -1 : step / 2 - 1)});
    columns.push_back(f("Expand",
                        {builder.Reshape(line, ConcatShapes({{extent}, Shape(rank - axis, 1)}))},
                        column));
  }
  columns.push_back(f("Expand", {f(1)}, column));
  const ValueId points = builder.Reshape(f("Concat", columns, {{"axis", -1}}),
                                         {ElementCount(Part(size, 2, size.size())), rank + 1});
  const ValueId moved = f("MatMul", {points, builder.Transpose(node.inputs[0], {0, 2, 1})});
  return Values{
      builder.Reshape(moved, ConcatShapes({{size[0]}, Part(size, 2, size.size()), {rank}}))};
}

absl::StatusOr<Values> ExpandLikelihoodLoss(Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(node.attributes, "reduction", {"none", "sum", "mean"}));
  const Formula f(builder, node);
  const TensorType labels = builder.type(node.inputs[1]);
  ValueId target = builder.Cast(node.inputs[1], DType::kInt64),
          counted = builder.Scalar(DType::kBool, 1);
  if (node.attributes.Has("ignore_index")) {
    const int64_t ignored = node.attributes.Int("ignore_index");
    counted = f(
        "Not",
        {f("Equal", {target, builder.AddConstant(MakeInts({DType::kInt64, {}}, {&ignored, 1}))})});
    target = f("Where", {counted, target, builder.Scalar(DType::kInt64, 0)});
  }
  const Attributes classes = {{"axes", Ints{1}}};
  const ValueId chosen =
      f("Squeeze",
        {f("GatherElements", {node.inputs[0], f("Unsqueeze", {target}, classes)}, {{"axis", 1}})},
        classes);
  const ValueId weight = node.inputs[2] ? f("Gather", {node.inputs[2], target})
                                        : f("Expand", {f(1)}, {{"shape", labels.shape}});
  const ValueId loss = f("Where", {counted, f("Neg", {f("Mul", {chosen, weight})}), f(0)});
  const auto total = [&](ValueId terms) { return f("ReduceSum", {terms}, {{"keepdims", 0}}); };
  const std::string& reduction = node.attributes.String("reduction");
  if (reduction == "mean")
    return Values{f("Div", {total(loss), total(f("Where", {counted, weight, f(0)}))})};
  return Values{reduction == "sum" ? total(loss) : loss};
}

absl::StatusOr<Values> ExpandCrossEntropyLoss(Builder& builder, const Node& node) {
  const ValueId logs = builder.Emit("LogSoftmax", {node.inputs[0]}, {{"axis", 1}});
  return Values{builder.Emit("NegativeLogLikelihoodLoss", {logs, node.inputs[1], node.inputs[2]},
                             node.attributes),
                logs};
}

Op Simple(std::string_view name, std::vector<AttributeSpec> attributes,
          decltype(Op::expand) expand) {
  return {.name = name,
          .types = kFloats,
          .inputs = {{"X"}},
          .attributes = std::move(attributes),
          .expand = expand};
}

Op Loss(std::string_view name, int outputs, decltype(Op::expand) expand) {
  return {.name = name,
          .types = kFloats,
          .inputs = {{"X"}, TypedInput("target", kIndices), OptionalInput("weights")},
          .attributes = {Optional<int64_t>("ignore_index"), {"reduction", "mean"}},
          .max_outputs = outputs,
          .expand = expand};
}

}  // namespace

std::vector<Op> FunctionOps() {
  return {
      Simple("Celu", {{"alpha", 1.0f}}, ExpandCelu),
      Simple("MeanVarianceNormalization", {{"axes", Ints{0, 2, 3}}, {"epsilon", 1e-9f}},
             ExpandMeanVariance),
      {.name = "Shrink",
       .types = kNumbers,
       .inputs = {{"X"}},
       .attributes = {{"bias", 0.0f}, {"lambd", 0.5f}},
       .infer = InferSame,
       .expand = ExpandShrink},
      Simple("Softsign", {}, ExpandSoftsign),
      Simple("ThresholdedRelu", {{"alpha", 1.0f}}, ExpandThresholdedRelu),
      Window("BlackmanWindow",
             [](Builder& b, const Node& n) { return CosineWindow(b, n, 0.42, 0.5, 0.08); }),
      HammingWindow(),
      Window("HannWindow",
             [](Builder& b, const Node& n) { return CosineWindow(b, n, 0.5, 0.5, 0); }),
      Loss("NegativeLogLikelihoodLoss", 1, ExpandLikelihoodLoss),
      Loss("SoftmaxCrossEntropyLoss", 2, ExpandCrossEntropyLoss),
      {.name = "AffineGrid",
       .types = kFloats,
       .inputs = {{"theta"}, {"size"}},
       .attributes = {Optional<Ints>("size"), {"align_corners", 0}},
       .expand = ExpandAffineGrid},
      {.name = "CenterCropPad",
       .inputs = {{"X"}, {"shape"}},
       .attributes = {Optional<Ints>("shape"), Optional<Ints>("axes")},
       .expand = ExpandCenterCropPad},
  };
}

}  // namespace memfit
