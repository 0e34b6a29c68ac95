// ONNX Runtime's normalisations, most of which first add a residual or look up embeddings.
#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/families.h"

namespace memfit {
namespace {

// The statistics that a normalisation of the axes from `axis` on may return, in float32.
struct Statistics {
  ValueId mean, inverse_deviation;
};

// The mean counts as zero unless `centred`. These nodes are separate from the normalisation, and
// are pruned if nothing reads them.
Statistics EmitStatistics(Builder& builder, ValueId x, int axis, float epsilon, bool centred) {
  const Attributes axes = {{"axes", AxisRange(axis, builder.type(x).rank())}};
  x = builder.Cast(x, DType::kFloat32);
  ValueId mean = builder.Emit("ReduceMean", {x}, axes);
  if (centred) {
    x = builder.Emit("Sub", {x, mean});
  } else {
    mean = builder.Emit("Expand", {builder.Scalar(DType::kFloat32, 0)},
                        {{"shape", builder.type(mean).shape}});
  }
  const ValueId variance = builder.Emit("ReduceMean", {builder.Emit("Mul", {x, x})}, axes);
  const ValueId shifted = builder.Emit("Add", {variance, builder.Scalar(DType::kFloat32, epsilon)});
  return {mean, builder.Emit("Reciprocal", {builder.Emit("Sqrt", {shifted})})};
}

absl::StatusOr<Values> ExpandSimplifiedNorm(Builder& builder, const Node& node) {
  const ValueId result = builder.Emit("RMSNormalization", node.inputs, node.attributes);
  if (node.outputs.size() == 1) return Values{result};
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis,
                          NormalizeAxis(attributes, builder.type(node.inputs[0]).rank()));
  const Statistics statistics =
      EmitStatistics(builder, node.inputs[0], axis, attributes.Float("epsilon"), false);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  const auto stash = static_cast<DType>(attributes.Int("stash_type"));
  return Values{result, builder.Cast(statistics.inverse_deviation, stash)};
}

// Normalises input + skip + bias. The outputs are the result, the statistics and that sum. Without
// kCentred it is an RMS normalisation, which has no beta.
template <bool kCentred>
absl::StatusOr<Values> ExpandSkipNorm(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 2, 3));
  MEMFIT_RETURN_IF_ERROR(
      CheckBroadcastsTo("skip", builder.type(node.inputs[1]).shape, input.shape));
  for (const int vector : {2, 3})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, vector, {input.shape.back()}));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId biased,
                          AddRowBias(builder, node.inputs[0], node, kCentred ? 4 : 3));
  const ValueId sum = builder.Emit("Add", {biased, node.inputs[1]});
  const ValueId result =
      kCentred ? builder.Emit("LayerNormalization", {sum, node.inputs[2], node.inputs[3]},
                              node.attributes)
               : builder.Emit("RMSNormalization", {sum, node.inputs[2]}, node.attributes);
  if (node.outputs.size() == 1) return Values{result};
  const Statistics statistics =
      EmitStatistics(builder, sum, input.rank() - 1, node.attributes.Float("epsilon"), kCentred);
  return Values{result, statistics.mean, statistics.inverse_deviation, sum};
}

// Counts the ones in each row of `mask`, or gives zeros if there is no mask.
ValueId CountOnes(Builder& builder, ValueId mask, const Shape& shape) {
  if (!mask)
    return builder.Emit("Expand", {builder.Scalar(DType::kInt32, 0)}, {{"shape", Ints{shape[0]}}});
  const DType count = PositionType(shape[1]);
  const ValueId ones = builder.Emit("Equal", {builder.Cast(mask, count), builder.Scalar(count, 1)});
  return builder.Cast(
      builder.Emit("ReduceSum", {builder.Cast(ones, count)}, {{"axes", Ints{1}}, {"keepdims", 0}}),
      DType::kInt32);
}

// The outputs are the normalised sum of the embeddings, the length of each sequence, and the sum.
absl::StatusOr<Values> ExpandEmbedNorm(Builder& builder, const Node& node) {
  enum { kIds, kSegmentIds, kWords, kPositions, kSegments, kGamma, kBeta, kMask, kPositionIds };
  const Values& in = node.inputs;
  for (const int matrix : {kIds, kWords, kPositions, kSegments}) {
    if (in[matrix]) MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(in[matrix]), 2, 2));
  }
  const Shape ids = builder.type(in[kIds]).shape;
  const int64_t width = builder.type(in[kWords]).shape[1];
  for (const int table : {kPositions, kSegments}) {
    if (!in[table]) continue;
    MEMFIT_RETURN_IF_ERROR(
        CheckInputShape(builder, node, table, {builder.type(in[table]).shape[0], width}));
  }
  for (const int vector : {kGamma, kBeta})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, vector, {width}));
  for (const int per_token : {kSegmentIds, kMask})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, per_token, ids));
  if (builder.type(in[kPositionIds]).shape != Shape{1, ids[1]})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, kPositionIds, ids));
  if (!in[kSegmentIds] != !in[kSegments])
    return Invalid("'segment_ids' and 'segment_embedding' must be given together");
  const int64_t positions = builder.type(in[kPositions]).shape[0];
  if (!in[kPositionIds] && ids[1] > positions)
    return Invalid("'position_embedding' has ", positions, " rows, for ", ids[1], " tokens");

  const ValueId by_position = in[kPositionIds]
                                  ? builder.Emit("Gather", {in[kPositions], in[kPositionIds]})
                                  : SliceRange(builder, in[kPositions], 0, 0, ids[1]);
  ValueId sum = builder.Emit("Add", {builder.Emit("Gather", {in[kWords], in[kIds]}), by_position});
  if (in[kSegments])
    sum = builder.Emit("Add", {sum, builder.Emit("Gather", {in[kSegments], in[kSegmentIds]})});
  const ValueId result = builder.Emit("LayerNormalization", {sum, in[kGamma], in[kBeta]},
                                      {{"epsilon", node.attributes.Float("epsilon")}});
  return Values{result, CountOnes(builder, in[kMask], ids), sum};
}

// Normalises the image `x` by the node's gamma, beta and attributes. Activation 1 is Swish.
absl::StatusOr<ValueId> NormalizeImage(Builder& builder, const Node& node, ValueId x) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  const TensorType input = builder.type(x);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 4, 4));
  const bool last = node.attributes.Int("channels_last") != 0;
  for (const int vector : {1, 2})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, vector, {input.shape[last ? 3 : 1]}));
  const int64_t activation = node.attributes.Int("activation");
  if (activation != 0 && activation != 1) return Invalid("'activation' must be 0 or 1");
  ValueId result = builder.Emit(
      "GroupNormalization",
      {last ? builder.Transpose(x, {0, 3, 1, 2}) : x, builder.Cast(node.inputs[1], input.dtype),
       builder.Cast(node.inputs[2], input.dtype)},
      {{"epsilon", node.attributes.Float("epsilon")},
       {"num_groups", node.attributes.Int("groups")}});
  if (activation == 1) result = builder.Emit("Swish", {result});
  return last ? builder.Transpose(result, {0, 2, 3, 1}) : result;
}

absl::StatusOr<Values> ExpandGroupNorm(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId result, NormalizeImage(builder, node, node.inputs[0]));
  return Values{result};
}

// Normalises X + skip + bias, which is the second output. `skip` may be [batch, channels].
absl::StatusOr<Values> ExpandSkipGroupNorm(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 4, 4));
  if (node.attributes.Int("channels_last") == 0) return Invalid("'channels_last' must be 1");
  Shape skip = builder.type(node.inputs[3]).shape;
  if (skip.size() == 2) skip = {skip[0], 1, 1, skip[1]};
  MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("skip", skip, input.shape));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId biased, AddRowBias(builder, node.inputs[0], node, 4));
  const ValueId sum = builder.Emit("Add", {biased, builder.Reshape(node.inputs[3], skip)});
  MEMFIT_ASSIGN_OR_RETURN(const ValueId result, NormalizeImage(builder, node, sum));
  return Values{result, sum};
}

}  // namespace

std::vector<Op> ContribNormalizationOps() {
  const AttributeSpec epsilon = {"epsilon", 1e-5f}, small_epsilon = {"epsilon", 1e-12f};
  const std::vector<AttributeSpec> of_groups = {
      Required<int64_t>("activation"), {"channels_last", 1}, epsilon, Required<int64_t>("groups")};
  const InputSpec gamma = TypedInput("gamma", kFloats), beta = TypedInput("beta", kFloats);
  return {
      // ONNX Runtime writes this op in the standard domain.
      {.name = "SimplifiedLayerNormalization",
       .types = kFloats,
       .inputs = {{"X"}, TypedInput("scale", kFloats)},
       .attributes = {{"axis", -1}, epsilon, {"stash_type", 1}},
       .max_outputs = 2,
       .expand = ExpandSimplifiedNorm},
      {.name = "com.microsoft.SkipLayerNormalization",
       .types = kFloats,
       .inputs = {{"input"}, {"skip"}, {"gamma"}, OptionalInput("beta"), OptionalInput("bias")},
       .attributes = {small_epsilon},
       .max_outputs = 4,
       .expand = ExpandSkipNorm<true>},
      {.name = "com.microsoft.SkipSimplifiedLayerNormalization",
       .types = kFloats,
       .inputs = {{"input"}, {"skip"}, {"gamma"}, OptionalInput("bias")},
       .attributes = {small_epsilon},
       .max_outputs = 4,
       .expand = ExpandSkipNorm<false>},
      {.name = "com.microsoft.EmbedLayerNormalization",
       .types = kFloats,
       .inputs = {TypedInput("input_ids", kIndices),
                  OptionalInput("segment_ids", kIndices),
                  {"word_embedding"},
                  {"position_embedding"},
                  OptionalInput("segment_embedding"),
                  {"gamma"},
                  {"beta"},
                  OptionalInput("mask", kIndices),
                  OptionalInput("position_ids", kIndices)},
       .attributes = {small_epsilon, Optional<int64_t>("mask_index_type")},
       .max_outputs = 3,
       .expand = ExpandEmbedNorm},
      {.name = "com.microsoft.GroupNorm",
       .types = kFloats,
       .inputs = {{"X"}, gamma, beta},
       .attributes = of_groups,
       .expand = ExpandGroupNorm},
      {.name = "com.microsoft.SkipGroupNorm",
       .types = kFloats,
       .inputs = {{"X"}, gamma, beta, {"skip"}, OptionalInput("bias")},
       .attributes = of_groups,
       .max_outputs = 2,
       .expand = ExpandSkipGroupNorm},
  };
}

}  // namespace memfit
