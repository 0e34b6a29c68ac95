// Normalisations and softmax: ops that rescale a tensor by statistics, which are given or computed
// from it.
#include <cmath>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/norm_patterns.h"

namespace memfit {
namespace {

// Casts and reshapes `numbers`, whose first axis is the channels, to broadcast against `input`.
ValueId AlongChannels(Builder& builder, ValueId numbers, const TensorType& input) {
  Shape shape = builder.type(numbers).shape;
  shape.resize(input.rank() - 1, 1);
  return builder.Reshape(builder.Cast(numbers, input.dtype), shape);
}

ValueId ScaleAndShift(Builder& builder, ValueId x, ValueId scale, ValueId shift) {
  const TensorType input = builder.type(x);
  const ValueId scaled = builder.Emit("Mul", {x, AlongChannels(builder, scale, input)});
  return builder.Emit("Add", {scaled, AlongChannels(builder, shift, input)});
}

// The first input has channels on axis 1, and each other input has one number per channel. With
// `spatial` = 0 they may instead have one per element of a sample; MXNet writes that attribute with
// both shapes.
absl::StatusOr<Types> InferPerChannel(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2));
  const bool per_element =
      in.attributes.Has("spatial") && in.attributes.Int("spatial") == 0 && in[1].rank() > 1;
  const Shape expected = Part(in[0].shape, 1, per_element ? in[0].rank() : 2);
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    MEMFIT_RETURN_IF_ERROR(CheckShape(absl::StrCat("input ", i), in[i].shape, expected));
  }
  return Types{in[0]};
}

absl::StatusOr<Types> InferBatchNorm(Operands& in) {
  if (in.attributes.Int("training_mode") != 0) return Invalid("training is not supported");
  return InferPerChannel(in);
}

absl::StatusOr<Values> ExpandBatchNorm(Builder& builder, const Node& node) {
  const DType dtype = builder.type(node.inputs[0]).dtype;
  const auto input = [&](int i) { return builder.Cast(node.inputs[i], dtype); };
  const ValueId epsilon = builder.Scalar(dtype, node.attributes.Float("epsilon"));
  const ValueId deviation = builder.Emit("Sqrt", {builder.Emit("Add", {input(4), epsilon})});
  const ValueId scale = builder.Emit("Div", {input(1), deviation});
  const ValueId shift = builder.Emit("Sub", {input(2), builder.Emit("Mul", {input(3), scale})});
  return Values{ScaleAndShift(builder, input(0), scale, shift)};
}

// Before opset 14 a node trains only if it has more outputs than one, which are refused.
absl::Status UpgradeBatchNorm(const OnnxOrigin& /*origin*/, Node& node, Graph& /*graph*/) {
  node.attributes.Erase("is_test");
  return absl::OkStatus();
}

// Normalises each of `groups` runs of channels, then scales and shifts each channel.
Values NormalizeGroups(Builder& builder, const Node& node, int64_t groups, ValueId scale,
                       ValueId shift) {
  const TensorType input = builder.type(node.inputs[0]);
  const int64_t length = input.shape[1] / groups * ElementCount(Part(input.shape, 2, input.rank()));
  const ValueId rows = builder.Reshape(node.inputs[0], {input.shape[0], groups, length});
  const ValueId normal = builder.Emit("LayerNormalization", {rows, builder.Scalar(input.dtype, 1)},
                                      {{"epsilon", node.attributes.Float("epsilon")}});
  return {ScaleAndShift(builder, builder.Reshape(normal, input.shape), scale, shift)};
}

absl::StatusOr<Values> ExpandInstanceNorm(Builder& builder, const Node& node) {
  const int64_t channels = builder.type(node.inputs[0]).shape[1];
  return NormalizeGroups(builder, node, std::max<int64_t>(channels, 1), node.inputs[1],
                         node.inputs[2]);
}

// Before opset 21 the scale and the shift have one number for each group, not for each channel.
absl::StatusOr<Values> ExpandGroupNorm(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 2));
  const int64_t groups = node.attributes.Int("num_groups"), channels = input.shape[1];
  if (groups < 1 || channels % groups != 0) {
    return Invalid(channels, " channels do not make ", groups, " groups");
  }
  Values affine = {node.inputs[1], node.inputs[2]};
  for (ValueId& vector : affine) {
    if (builder.type(vector).shape == Shape{groups}) {
      const ValueId column = builder.Reshape(vector, {groups, 1});
      vector = builder.Reshape(
          builder.Emit("Expand", {column}, {{"shape", Ints{groups, channels / groups}}}),
          {channels});
    }
    MEMFIT_RETURN_IF_ERROR(CheckShape("scale or bias", builder.type(vector).shape, {channels}));
  }
  return NormalizeGroups(builder, node, groups, affine[0], affine[1]);
}

// The second and third outputs are the mean and the inverse deviation of each row.
absl::StatusOr<Types> InferRowNorm(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    if (in.has(i))
      MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("scale or bias", in[i].shape, in[0].shape));
  }
  const int64_t stash_type = in.attributes.Int("stash_type");  // 0 is ONNX's undefined type.
  const std::optional<DType> stash = stash_type == 0 ? in[0].dtype : DTypeFromNumber(stash_type);
  if (!stash || (SetOf(*stash) & kFloats) == 0)
    return Invalid("'stash_type' is not a supported float type");
  const TensorType statistic{
      *stash, ConcatShapes({Part(in[0].shape, 0, axis), Shape(in[0].rank() - axis, 1)})};
  return Types{{in[1].dtype, in[0].shape}, statistic, statistic};
}

Footprints FootprintsOfRowNorm(const Cut& cut) {
  return cut.axis < cut.attributes.Int("axis") ? BroadcastFootprints(cut) : Footprints();
}

// The sum of squares over neighbouring channels is a pool over an image whose rows are channels.
absl::StatusOr<Values> ExpandLrn(Builder& builder, const Node& node) {
  const ValueId x = node.inputs[0];
  const TensorType input = builder.type(x);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 2));
  const int64_t size = node.attributes.Int("size");
  if (size < 1) return Invalid("'size' is ", size, ", but must be positive");
  if (input.shape[1] == 0) return Values{builder.Emit("Identity", {x})};
  // The window ends where it could meet only padding, and alpha makes up for the smaller divisor.
  const int64_t farthest = input.shape[1] - 1;
  const int64_t before = std::min((size - 1) / 2, farthest), after = std::min(size / 2, farthest);
  const int64_t taps = before + 1 + after;
  const double alpha = node.attributes.Float("alpha") * (static_cast<double>(taps) / size);
  const Shape image = {input.shape[0], 1, input.shape[1],
                       ElementCount(Part(input.shape, 2, input.rank()))};
  const ValueId mean =
      builder.Emit("AveragePool", {builder.Reshape(builder.Emit("Mul", {x, x}), image)},
                   {{"kernel_shape", Ints{taps, 1}},
                    {"pads", Ints{before, 0, after, 0}},
                    {"count_include_pad", 1}});
  const auto apply = [&](std::string_view op, ValueId value, double number) {
    return builder.Emit(op, {value, builder.Scalar(input.dtype, number)});
  };
  const ValueId scaled = apply("Mul", builder.Reshape(mean, input.shape), alpha);
  const ValueId base = apply("Add", scaled, node.attributes.Float("bias"));
  return Values{builder.Emit("Div", {x, apply("Pow", base, node.attributes.Float("beta"))})};
}

// `trailing` means that the axes after `axis` are normalised together with it. This clears it if
// there are none.
absl::StatusOr<Types> InferSoftmax(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  if (axis == in[0].rank() - 1) in.attributes.Set("trailing", 0);
  return Types{in[0]};
}

Footprints FootprintsOfSoftmax(const Cut& cut) {
  const int64_t axis = cut.attributes.Int("axis");
  const bool apart = cut.axis < axis || (cut.axis > axis && cut.attributes.Int("trailing") == 0);
  return apart ? BroadcastFootprints(cut) : Footprints();
}

// Before opset 13, the axis and all those after it are taken together.
absl::Status UpgradeSoftmax(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.opset >= 13) return absl::OkStatus();
  if (!node.attributes.Has("axis")) node.attributes.Set("axis", 1);
  node.attributes.Set("trailing", 1);
  return absl::OkStatus();
}

Op Softmax(std::string_view name) {
  return {.name = name,
          .types = kFloats,
          .inputs = {{"X"}},
          .attributes = {{"axis", -1}, {"trailing", 0}},
          .infer = InferSoftmax,
          .upgrade = UpgradeSoftmax,
          .footprints = FootprintsOfSoftmax,
          .in_place = true};
}

// Hardmax marks the first largest element along the axis.
absl::StatusOr<Values> ExpandHardmax(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  if (input.elements() == 0) return node.inputs;
  const int axis = node.attributes.Int("axis");
  const int end = node.attributes.Int("trailing") != 0 ? input.rank() : axis + 1;
  const int64_t length = ElementCount(Part(input.shape, axis, end));
  const int64_t inner = ElementCount(Part(input.shape, end, input.rank()));
  const ValueId lines =
      builder.Reshape(node.inputs[0], {input.elements() / (length * inner), length, inner});
  const ValueId best = builder.Emit("ArgMax", {lines}, {{"axis", 1}});
  const ValueId positions = builder.Reshape(Iota(builder, DType::kInt64, 0, length), {length, 1});
  const ValueId marks = builder.Cast(builder.Emit("Equal", {best, positions}), input.dtype);
  return Values{builder.Reshape(marks, input.shape)};
}

Op LogSoftmax() {
  Op op = Softmax("LogSoftmax");
  op.recognize = RecognizeLogSoftmax;
  return op;
}

Op Hardmax() {
  Op op = Softmax("Hardmax");
  op.expand = ExpandHardmax;
  return op;
}

// A line whose norm is zero is divided by infinity instead, which gives zeros.
absl::StatusOr<Values> ExpandLpNorm(Builder& builder, const Node& node) {
  const int64_t p = node.attributes.Int("p");
  if (p != 1 && p != 2) return Invalid("'p' is ", p, ", but must be 1 or 2");
  const ValueId x = node.inputs[0];
  const DType dtype = builder.type(x).dtype;
  const ValueId norm = builder.Emit(p == 1 ? "ReduceL1" : "ReduceL2", {x},
                                    {{"axes", Ints{node.attributes.Int("axis")}}});
  const ValueId is_zero = builder.Emit("Equal", {norm, builder.Scalar(dtype, 0)});
  return Values{builder.Emit(
      "Div", {x, builder.Emit("Where", {is_zero, builder.Scalar(dtype, INFINITY), norm})})};
}

}  // namespace

std::vector<Op> NormalizationOps() {
  const AttributeSpec epsilon = {"epsilon", 1e-5f}, stash_type = {"stash_type", 1};
  return {
      Softmax("Softmax"),
      LogSoftmax(),
      Hardmax(),
      {.name = "LpNormalization",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes = {{"axis", -1}, {"p", 2}},
       .expand = ExpandLpNorm},
      {.name = "BatchNormalization",
       .types = kFloats,
       .inputs = {{"X"},
                  TypedInput("scale", kFloats),
                  TypedInput("B", kFloats),
                  TypedInput("mean", kFloats),
                  TypedInput("var", kFloats)},
       .attributes = {epsilon,
                      Optional<float>("momentum"),
                      Optional<int64_t>("spatial"),
                      {"training_mode", 0}},
       .infer = InferBatchNorm,
       .expand = ExpandBatchNorm,
       .upgrade = UpgradeBatchNorm},
      {.name = "InstanceNormalization",
       .types = kFloats,
       .inputs = {{"X"}, {"scale"}, {"B"}},
       .attributes = {epsilon},
       .infer = InferPerChannel,
       .expand = ExpandInstanceNorm},
      {.name = "GroupNormalization",
       .types = kFloats,
       .inputs = {{"X"}, {"scale"}, {"bias"}},
       .attributes = {epsilon, Required<int64_t>("num_groups"), stash_type},
       .expand = ExpandGroupNorm},
      {.name = "LayerNormalization",
       .types = kFloats,
       .inputs = {{"X"}, {"scale"}, OptionalInput("B")},
       .attributes = {{"axis", -1}, epsilon, stash_type},
       .max_outputs = 3,
       .infer = InferRowNorm,
       .recognize = RecognizeRowNorm,
       .footprints = FootprintsOfRowNorm,
       .in_place = true},
      {.name = "RMSNormalization",
       .types = kFloats,
       .inputs = {{"X"}, TypedInput("scale", kFloats)},
       .attributes = {{"axis", -1}, epsilon, stash_type},
       .infer = InferRowNorm,
       .footprints = FootprintsOfRowNorm,
       .in_place = true},
      {.name = "LRN",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes = {{"alpha", 1e-4f}, {"beta", 0.75f}, {"bias", 1.0f}, Required<int64_t>("size")},
       .expand = ExpandLrn},
  };
}

}  // namespace memfit
