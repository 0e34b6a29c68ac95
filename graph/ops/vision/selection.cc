// Ops that keep some of their input, and whose results therefore have a size that depends on data.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Emits the first `count` rows of `rows`. The count is an int64[1].
ValueId FirstRows(Builder& builder, ValueId rows, ValueId count) {
  if (!builder.status().ok()) return {};
  return builder.Emit("Slice",
                      {builder.Keep(rows), {}, builder.AtMost(count, builder.type(rows).shape[0])},
                      {{"starts", Ints{0}}, {"axes", Ints{0}}});
}

// A tensor, and the axis along which an op selects its slices.
struct Slices {
  ValueId tensor;
  int64_t axis, count;
};

// Without an `axis`, the node selects among the elements of its flattened input.
absl::StatusOr<Slices> SlicesOf(Builder& builder, const Node& node) {
  const TensorType type = builder.type(node.inputs[0]);
  if (!node.attributes.Has("axis"))
    return Slices{builder.Reshape(node.inputs[0], {type.elements()}), 0, type.elements()};
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, type.rank()));
  return Slices{node.inputs[0], axis, type.shape[axis]};
}

absl::StatusOr<Values> ExpandCompress(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Slices slices, SlicesOf(builder, node));
  ValueId condition = node.inputs[1];
  MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(condition), 1, 1));
  if (builder.type(condition).elements() > slices.count) {
    condition =
        builder.Emit("Slice", {condition}, {{"starts", Ints{0}}, {"ends", Ints{slices.count}}});
  }
  const ValueId kept =
      builder.Emit("Squeeze", {builder.Emit("NonZero", {condition})}, {{"axes", Ints{0}}});
  return Values{builder.Emit("Gather", {slices.tensor, kept}, {{"axis", slices.axis}})};
}

// Emits a matrix that has each slice as a row.
ValueId AsRows(Builder& builder, const Slices& slices) {
  Ints order = AxisRange(0, builder.type(slices.tensor).rank());
  std::rotate(order.begin(), order.begin() + slices.axis, order.begin() + slices.axis + 1);
  return builder.Emit("Flatten", {builder.Transpose(slices.tensor, order)}, {{"axis", 1}});
}

absl::StatusOr<Values> ExpandUnique(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Slices slices, SlicesOf(builder, node));
  MEMFIT_RETURN_IF_ERROR(builder.status());
  const Values found = builder.EmitMany("FindUnique", {AsRows(builder, slices)},
                                        {{"sorted", node.attributes.Int("sorted")}}, 3);
  const ValueId inverse = builder.Keep(found[1]), groups = FirstRows(builder, found[0], found[2]);
  const auto column = [&](int i) {
    return builder.Emit("Gather", {groups, builder.Scalar(DType::kInt64, i)}, {{"axis", 1}});
  };
  const ValueId indices = column(0);
  Values results = {builder.Emit("Gather", {slices.tensor, indices}, {{"axis", slices.axis}}),
                    indices, inverse, column(1)};
  results.resize(node.outputs.size());
  return results;
}

// FindUnique groups the equal rows of a matrix. It gives the first row and the size of each group,
// the group of each row, and the number of groups. The first output is unspecified beyond that.
absl::StatusOr<Types> InferFindUnique(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2, 2));
  if (in.output_count != 3) return Invalid("it must have 3 outputs");
  const int64_t rows = in[0].shape[0];
  return Types{{DType::kInt64, {rows, 2}}, {DType::kInt64, {rows}}, {DType::kInt64, {1}}};
}

absl::StatusOr<Values> ExpandNonMaxSuppression(Builder& builder, const Node& node) {
  Values inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // An empty limit or threshold counts as omitted.
    if (i >= 2 && builder.type(inputs[i]).elements() == 0) inputs[i] = {};
    if (inputs[i]) inputs[i] = builder.Cast(inputs[i], i == 2 ? DType::kInt64 : DType::kFloat32);
  }
  Attributes attributes = node.attributes;
  if (const std::optional<double> most = inputs[2] ? builder.NumberIn(inputs[2]) : 0.0)
    attributes.Set("capacity", static_cast<int64_t>(std::clamp<double>(*most, 0, kHuge)));
  const Values found = builder.EmitMany("SelectBoxes", inputs, attributes, 2);
  if (builder.type(found[0]).elements() == 0) return Values{found[0]};
  return Values{FirstRows(builder, found[0], found[1])};
}

// SelectBoxes gives NonMaxSuppression's rows and their number. Its first output has room for
// `capacity` boxes of each class, and the rows beyond that number are unspecified.
absl::StatusOr<Types> InferSelectBoxes(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], 3, 3));
  const int64_t images = in[1].shape[0], classes = in[1].shape[1], boxes = in[1].shape[2];
  MEMFIT_RETURN_IF_ERROR(CheckShape("boxes", in[0].shape, {images, boxes, 4}));
  for (int i = 2; i < 5; ++i) {
    if (in.has(i) && in[i].elements() != 1)
      return Invalid("a limit or threshold must be one number, not ", ToString(in[i]));
  }
  if (const int64_t format = in.attributes.Int("center_point_box"); format != 0 && format != 1)
    return Invalid("'center_point_box' is ", format, ", but must be 0 or 1");
  if (in.output_count != 2) return Invalid("it must have 2 outputs");
  const int64_t capacity = std::clamp<int64_t>(in.attributes.Int("capacity"), 0, boxes);
  in.attributes.Set("capacity", capacity);
  return Types{{DType::kInt64, {Times(Times(images, classes), capacity), 3}}, {DType::kInt64, {1}}};
}

std::vector<InputSpec> SuppressionInputs(TypeSet floats, TypeSet integers) {
  return {{"boxes"},
          {"scores"},
          OptionalInput("max_output_boxes_per_class", integers),
          OptionalInput("iou_threshold", floats),
          OptionalInput("score_threshold", floats)};
}

}  // namespace

std::vector<Op> SelectionOps() {
  return {
      {.name = "Compress",
       .inputs = {{"X"}, TypedInput("condition", kBools)},
       .attributes = {Optional<int64_t>("axis")},
       .expand = ExpandCompress},
      {.name = "Unique",
       .types = kNumbers | kBools,
       .inputs = {{"X"}},
       .attributes = {Optional<int64_t>("axis"), {"sorted", 1}},
       .max_outputs = 4,
       .expand = ExpandUnique},
      {.name = "FindUnique",
       .types = kNumbers | kBools,
       .inputs = {{.name = "X", .stored = true}},
       .attributes = {{"sorted", 1}},
       .max_outputs = 3,
       .infer = InferFindUnique,
       .in_onnx = false},
      {.name = "NonMaxSuppression",
       .types = kNumbers,
       .inputs = SuppressionInputs(kFloats, kIndices),
       .attributes = {{"center_point_box", 0}},
       .expand = ExpandNonMaxSuppression},
      {.name = "SelectBoxes",
       .types = SetOf(DType::kFloat32),
       .inputs = SuppressionInputs(SetOf(DType::kFloat32), SetOf(DType::kInt64)),
       .attributes = {{"center_point_box", 0}, {"capacity", kHuge}},
       .max_outputs = 2,
       .infer = InferSelectBoxes,
       .in_onnx = false},
  };
}

}  // namespace memfit
