// Ops that read or write at indices which come from a tensor.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/movement_patterns.h"

namespace memfit {
namespace {

absl::StatusOr<Types> InferGather(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  const Shape& shape = in[0].shape;
  return Types{{in[0].dtype, ConcatShapes({Part(shape, 0, axis), in[1].shape,
                                           Part(shape, axis + 1, in[0].rank())})}};
}

// Each axis of the output is one of the data's or one of the indices'.
Footprints FootprintsOfGather(const Cut& cut) {
  const int axis = cut.attributes.Int("axis"), added = cut.inputs[1]->rank();
  if (cut.axis < axis) return {{.axis = cut.axis}, {}};
  if (cut.axis == axis && added == 1) return TableFootprints(cut);
  if (cut.axis < axis + added) return {{}, {.axis = cut.axis - axis}};
  return {{.axis = cut.axis - added + 1}, {}};
}

// The indices must have the data's rank, and be no larger than it on the axes other than `axis`.
absl::StatusOr<Types> InferGatherElements(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], in[0].rank(), in[0].rank()));
  for (int other = 0; other < in[0].rank(); ++other) {
    if (other != axis && in[1].shape[other] > in[0].shape[other]) {
      return Invalid("the indices ", ToString(in[1]), " exceed the data ", ToString(in[0]),
                     " on axis ", other);
    }
  }
  return Types{{in[0].dtype, in[1].shape}};
}

// Returns the shape of the slices that the index tuples of a GatherND or ScatterND select.
absl::StatusOr<Shape> SelectedShape(const TensorType& data, const TensorType& indices,
                                    int64_t batch) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(indices, 1));
  const int64_t depth = indices.shape.back();
  if (batch < 0 || batch >= indices.rank() || batch + depth > data.rank() ||
      Part(data.shape, 0, batch) != Part(indices.shape, 0, batch)) {
    return Invalid("the indices ", ToString(indices), " do not fit the data ", ToString(data));
  }
  return ConcatShapes(
      {Part(indices.shape, 0, indices.rank() - 1), Part(data.shape, batch + depth, data.rank())});
}

absl::StatusOr<Types> InferGatherND(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape,
                          SelectedShape(in[0], in[1], in.attributes.Int("batch_dims")));
  return Types{{in[0].dtype, shape}};
}

absl::StatusOr<Types> InferScatter(const Operands& in, const Shape& updates) {
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(in.attributes, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
  if (in.attributes.String("reduction") == "mean" && in[0].dtype == DType::kBool)
    return Invalid("bools have no mean");
  MEMFIT_RETURN_IF_ERROR(CheckShape("updates", in[2].shape, updates));
  return Types{in[0]};
}

absl::StatusOr<Types> InferScatterElements(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(InferGatherElements(in).status());
  return InferScatter(in, in[1].shape);
}

absl::StatusOr<Types> InferScatterND(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, SelectedShape(in[0], in[1], 0));
  return InferScatter(in, shape);
}

absl::StatusOr<Values> ExpandScatter(Builder& builder, const Node& node) {
  return Values{builder.Emit("ScatterElements", node.inputs, node.attributes)};
}

// NonZero counts the true elements and passes the count to FindTrue as a parameter. So the graph is
// deferred from there on, unless the input is known.
absl::StatusOr<Values> ExpandNonZero(Builder& builder, const Node& node) {
  const ValueId mask = builder.Cast(node.inputs[0], DType::kBool);
  const ValueId count =
      builder.Emit("ReduceSum", {builder.Cast(mask, DType::kInt64)}, {{"keepdims", 0}});
  return Values{
      builder.Emit("FindTrue", {mask, builder.AtMost(count, builder.type(mask).elements())})};
}

absl::StatusOr<Types> InferFindTrue(Operands& in) {
  return Types{{DType::kInt64, {in[0].rank(), in.attributes.Int("count")}}};
}

absl::StatusOr<Types> InferTrilu(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2));
  if (in.has(1) && in[1].elements() != 1) return Invalid("'k' must be one number");
  return Types{in[0]};
}

}  // namespace

std::vector<Op> IndexingOps() {
  const std::vector<InputSpec> gather = {{"data"}, IndicesInput()};
  const std::vector<InputSpec> scatter = {{"data"}, IndicesInput(), {"updates"}};
  return {
      {.name = "Gather",
       .inputs = gather,
       .attributes = {{"axis", 0}},
       .infer = InferGather,
       .recognize = RecognizeSelection,
       .footprints = FootprintsOfGather,
       .gathers = true},
      {.name = "GatherElements",
       .inputs = gather,
       .attributes = {{"axis", 0}},
       .infer = InferGatherElements,
       .gathers = true},
      {.name = "GatherND",
       .inputs = gather,
       .attributes = {{"batch_dims", 0}},
       .infer = InferGatherND,
       .gathers = true},
      {.name = "ScatterElements",
       .inputs = scatter,
       .attributes = {{"axis", 0}, {"reduction", "none"}},
       .infer = InferScatterElements},
      {.name = "Scatter", .inputs = scatter, .attributes = {{"axis", 0}}, .expand = ExpandScatter},
      {.name = "ScatterND",
       .inputs = scatter,
       .attributes = {{"reduction", "none"}},
       .infer = InferScatterND},
      {.name = "NonZero", .inputs = {{"X"}}, .expand = ExpandNonZero},
      {.name = "FindTrue",
       .types = kBools,
       .inputs = {{"X"}, {"count"}},
       .attributes = {Optional<int64_t>("count")},
       .infer = InferFindTrue,
       .in_onnx = false},
      {.name = "Trilu",
       .inputs = {{"X"}, OptionalInput("k", kIndices)},
       .attributes = {{"upper", 1}},
       .infer = InferTrilu},
  };
}

}  // namespace memfit
