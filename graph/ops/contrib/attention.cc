// ONNX Runtime's Attention, QAttention and MultiHeadAttention. They differ in where the queries,
// keys and values come from, and share their masks.
#include <limits>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/families.h"

namespace memfit {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

// The optional inputs of an attention node that are not projections.
struct Context {
  ValueId padding, bias, past_key, past_value;
};

// Returns bools that say which keys are not padding, for scores of `shape`. `padding` has one of
// these forms: flags of [batch, keys] or [batch, queries, keys]; the end of each sequence; those
// ends, then the starts; or those ends, then 2 * batch + 2 offsets that only GPU kernels read.
absl::StatusOr<ValueId> ReadPadding(Builder& builder, ValueId padding, const Shape& shape) {
  const Shape given = builder.type(padding).shape;
  const int64_t batch = shape[0], queries = shape[2], keys = shape[3];
  const DType position = PositionType(keys);
  const ValueId numbers = builder.Cast(padding, position);
  if (given == Shape{batch, keys} || given == Shape{batch, queries, keys}) {
    const Shape spread = {batch, 1, given.size() == 3 ? queries : 1, keys};
    return builder.Emit("Greater", {builder.Reshape(numbers, spread), builder.Scalar(position, 0)});
  }
  // One flag for all of a sequence's keys has no effect.
  if (given == Shape{batch, 1} || given == Shape{1, 1}) return ValueId();
  if (given != Shape{batch} && given != Shape{2 * batch} && given != Shape{3 * batch + 2}) {
    return Invalid("a mask of the shape ", ToString(given), " is not supported for scores of ",
                   ToString(shape));
  }
  Masks masks;
  const auto keep_keys = [&](std::string_view comparison, int64_t first) {
    const ValueId bounds = SliceRange(builder, numbers, 0, first, first + batch);
    KeepKeys(builder, Iota(builder, position, 0, keys), comparison,
             builder.Reshape(bounds, {batch, 1, 1, 1}), masks);
  };
  keep_keys("Less", 0);
  if (given[0] == 2 * batch) keep_keys("GreaterOrEqual", batch);
  return masks.visible;
}

// Padding is a bias of `mask_filter_value`, so a query that sees only padding still has weights.
absl::StatusOr<Masks> ReadMasks(Builder& builder, const Attributes& attributes,
                                const Context& context, DType dtype, const Shape& shape) {
  Masks masks;
  const float filter = attributes.Float("mask_filter_value");
  const auto scalar = [&](float number) { return builder.Scalar(dtype, number); };
  if (context.padding) {
    MEMFIT_ASSIGN_OR_RETURN(const ValueId real, ReadPadding(builder, context.padding, shape));
    if (real) masks.bias = builder.Emit("Where", {real, scalar(0), scalar(filter)});
  }
  if (attributes.Int("unidirectional") == 1 && shape[2] > 1) {
    // ONNX Runtime gives later keys the lowest finite bias. That differs from hiding them only if
    // the earlier keys can have as low a bias.
    const int64_t past = shape[3] - shape[2];
    if (context.bias || (masks.bias && filter <= kLowest)) {
      masks.bias = builder.Emit("Where", {CausalMask(builder, shape[2], shape[3], past),
                                          masks.bias ? masks.bias : scalar(0), scalar(kLowest)});
    } else {
      masks.causal = past;
    }
  }
  if (context.bias) {
    MEMFIT_RETURN_IF_ERROR(CheckAttentionBias(builder.type(context.bias), shape));
    masks.bias = masks.bias ? builder.Emit("Add", {context.bias, masks.bias}) : context.bias;
  }
  return masks;
}

// Returns the result, and the keys and the values with their past. Each of `heads` has rank 3 or 4.
absl::StatusOr<Values> AttendInContext(Builder& builder, const Attributes& attributes, Heads heads,
                                       const Context& context) {
  for (ValueId* part : {&heads.query, &heads.key, &heads.value}) {
    MEMFIT_ASSIGN_OR_RETURN(*part, SplitHeads(builder, *part, attributes, "num_heads"));
    if (builder.type(*part).shape[1] != attributes.Int("num_heads"))
      return Invalid("'num_heads' does not match an input of ", ToString(builder.type(*part)));
  }
  const int64_t queries = builder.type(heads.query).shape[2],
                new_keys = builder.type(heads.key).shape[2];
  if (attributes.Int("unidirectional") == 1 && queries > 1 && new_keys != queries)
    return Invalid("'unidirectional' needs as many new keys as queries");
  if (!context.past_key != !context.past_value)
    return Invalid("'past_key' and 'past_value' must be given together");
  if (context.past_key) {
    heads.key = builder.Emit("Concat", {context.past_key, heads.key}, {{"axis", 2}});
    heads.value = builder.Emit("Concat", {context.past_value, heads.value}, {{"axis", 2}});
  }
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, ShapeOfScores(builder, heads));
  MEMFIT_ASSIGN_OR_RETURN(const Masks masks, ReadMasks(builder, attributes, context,
                                                       builder.type(heads.query).dtype, shape));
  const ValueId result = AttendByHead(builder, heads, masks, ScaledScoring(attributes)).result;
  return Values{MergeHeads(builder, result), heads.key, heads.value};
}

// Emits the view of one index of an axis, without that axis.
ValueId Select(Builder& builder, ValueId value, int64_t axis, int64_t index) {
  return builder.Emit("Squeeze", {SliceRange(builder, value, axis, index, index + 1)},
                      {{"axes", Ints{axis}}});
}

// The part of Attention and QAttention after the projection. The input `past` and the second output
// stack the keys and the values along a first axis.
absl::StatusOr<Values> AttendToProjection(Builder& builder, const Node& node, ValueId projection,
                                          Context context, ValueId past) {
  MEMFIT_RETURN_IF_ERROR(RefuseFeatures(node, {"do_rotary", "past_present_share_buffer"}));
  const int64_t width = builder.type(projection).shape.back();
  Ints widths(3, width / 3);
  if (node.attributes.Has("qkv_hidden_sizes")) widths = node.attributes.List("qkv_hidden_sizes");
  const auto fits = [&](int64_t part) { return part >= 0 && part <= width; };
  if (widths.size() != 3 || !std::ranges::all_of(widths, fits) ||
      widths[0] + widths[1] + widths[2] != width) {
    return Invalid("the weights' ", width, " columns do not split into ", ToString(widths));
  }
  if (past) {
    const TensorType type = builder.type(past);
    if (type.rank() != 5 || type.shape[0] != 2)
      return Invalid("'past' is ", ToString(type), ", not [2, batch, heads, length, size]");
    context.past_key = Select(builder, past, 0, 0);
    context.past_value = Select(builder, past, 0, 1);
  }
  MEMFIT_ASSIGN_OR_RETURN(
      const Values outputs,
      AttendInContext(builder, node.attributes, SplitQkv(builder, projection, widths), context));
  if (node.outputs.size() == 1) return Values{outputs[0]};
  const auto stacked = [&](ValueId x) {
    return builder.Emit("Unsqueeze", {x}, {{"axes", Ints{0}}});
  };
  return Values{outputs[0],
                builder.Emit("Concat", {stacked(outputs[1]), stacked(outputs[2])}, {{"axis", 0}})};
}

absl::Status CheckProjection(const Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(node.inputs[0]), 3, 3));
  return CheckRank(builder.type(node.inputs[1]), 2, 2);
}

absl::StatusOr<Values> ExpandAttention(Builder& builder, const Node& node) {
  const Values& in = node.inputs;
  MEMFIT_RETURN_IF_ERROR(RefuseFeatures(node, {"past_sequence_length"}));
  MEMFIT_RETURN_IF_ERROR(CheckProjection(builder, node));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId projection,
                          AddRowBias(builder, builder.Emit("MatMul", {in[0], in[1]}), node, 2));
  return AttendToProjection(builder, node, projection, {.padding = in[3], .bias = in[5]}, in[4]);
}

absl::StatusOr<Values> ExpandQAttention(Builder& builder, const Node& node) {
  enum { kInput, kWeight, kBias, kInputScale, kWeightScale, kMask, kInputZero, kWeightZero, kPast };
  const Values& in = node.inputs;
  MEMFIT_RETURN_IF_ERROR(CheckProjection(builder, node));
  Values scales;
  for (const int scale : {kInputScale, kWeightScale}) {
    const bool single = builder.type(in[scale]).elements() == 1;
    const Shape shape =
        single || scale == kInputScale ? Shape() : Shape{builder.type(in[kWeight]).shape[1]};
    if (!single) MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, scale, shape));
    scales.push_back(builder.Cast(builder.Reshape(in[scale], shape), DType::kFloat32));
  }
  const ValueId scale = builder.Emit("Mul", scales);
  const ValueId sums =
      builder.Emit("MatMulInteger", {in[kInput], in[kWeight], in[kInputZero], in[kWeightZero]});
  const ValueId product = builder.Emit("Mul", {builder.Cast(sums, DType::kFloat32), scale});
  MEMFIT_ASSIGN_OR_RETURN(ValueId projection, AddRowBias(builder, product, node, kBias));
  const DType dtype = builder.type(in[kBias]).dtype;
  projection = IsHalf(dtype) ? builder.Narrow(projection, dtype) : builder.Cast(projection, dtype);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return AttendToProjection(builder, node, projection, {.padding = in[kMask]}, in[kPast]);
}

// Unpacks one of the `count` tensors in an input of [batch, length, heads, count, size].
absl::StatusOr<ValueId> Unpack(Builder& builder, ValueId packed, int64_t count, int64_t index) {
  const TensorType type = builder.type(packed);
  if (type.rank() != 5 || type.shape[3] != count) {
    return Invalid("without a 'value', ", ToString(type), " must be [batch, length, heads, ", count,
                   ", size]");
  }
  return builder.Transpose(Select(builder, packed, 3, index), {0, 2, 1, 3});
}

// Returns MultiHeadAttention's operands, with their biases. Keys and values that are already split
// into heads come from a cache, and get no bias.
absl::StatusOr<Heads> ReadHeads(Builder& builder, const Node& node) {
  const ValueId bias = node.inputs[3];
  Heads heads = {node.inputs[0], node.inputs[1], node.inputs[2]};
  if (!heads.value) {
    if (bias) return Invalid("'bias' is not supported with packed inputs");
    const ValueId packed = heads.key ? heads.key : heads.query;
    const int64_t count = heads.key ? 2 : 3;
    if (count == 3) {
      MEMFIT_ASSIGN_OR_RETURN(heads.query, Unpack(builder, packed, count, 0));
    }
    MEMFIT_ASSIGN_OR_RETURN(heads.key, Unpack(builder, packed, count, count - 2));
    MEMFIT_ASSIGN_OR_RETURN(heads.value, Unpack(builder, packed, count, count - 1));
    return heads;
  }
  if (!heads.key) return Invalid("'value' is given without 'key'");
  const TensorType q = builder.type(heads.query), k = builder.type(heads.key),
                   v = builder.type(heads.value);
  MEMFIT_RETURN_IF_ERROR(CheckRank(q, 3, 3));
  MEMFIT_RETURN_IF_ERROR(CheckRank(k, 3, 4));
  MEMFIT_RETURN_IF_ERROR(CheckRank(v, k.rank(), k.rank()));
  if (!bias) return heads;
  const bool cached = k.rank() == 4;
  const int64_t width = q.shape[2], v_width = cached ? Times(v.shape[1], v.shape[3]) : v.shape[2];
  if (!cached && k.shape[2] != width)
    return Invalid("the queries ", ToString(q), " and keys ", ToString(k), " do not fit together");
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 3, {2 * width + v_width}));
  const Heads biases = SplitQkv(builder, bias, {width, width, v_width});
  heads.query = builder.Emit("Add", {heads.query, biases.query});
  if (cached) return heads;
  return Heads{heads.query, builder.Emit("Add", {heads.key, biases.key}),
               builder.Emit("Add", {heads.value, biases.value})};
}

absl::StatusOr<Values> ExpandMultiHead(Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(RefuseFeatures(node, {"past_sequence_length", "cache_indirection"}));
  if (node.outputs.size() > 3) return Invalid("the output 'qk' is not supported");
  MEMFIT_ASSIGN_OR_RETURN(const Heads heads, ReadHeads(builder, node));
  const Values& in = node.inputs;
  return AttendInContext(builder, node.attributes, heads, {in[4], in[5], in[6], in[7]});
}

std::vector<AttributeSpec> AttentionAttributes(std::vector<AttributeSpec> more) {
  more.insert(more.begin(), {{"mask_filter_value", -10000.0f},
                             Required<int64_t>("num_heads"),
                             {"scale", 0.0f},
                             {"unidirectional", 0}});
  return more;
}

}  // namespace

std::vector<Op> ContribAttentionOps() {
  const TypeSet bytes = SetOf(DType::kInt8, DType::kUint8);
  const AttributeSpec do_rotary = {"do_rotary", 0}, share_buffer = {"past_present_share_buffer", 0};
  return {
      {.name = "com.microsoft.Attention",
       .types = kFloats,
       .inputs = {{"input"},
                  {"weights"},
                  OptionalInput("bias"),
                  OptionalInput("mask_index", kIndices),
                  OptionalInput("past"),
                  OptionalInput("attention_bias"),
                  OptionalInput("past_sequence_length", kIndices)},
       .attributes =
           AttentionAttributes({do_rotary, share_buffer, Optional<Ints>("qkv_hidden_sizes"),
                                Optional<int64_t>("rotary_embedding_dim")}),
       .max_outputs = 2,
       .expand = ExpandAttention},
      {.name = "com.microsoft.QAttention",
       .types = kFloats,
       .inputs = {TypedInput("input", bytes),
                  TypedInput("weight", bytes),
                  {"bias"},
                  {"input_scale"},
                  {"weight_scale"},
                  OptionalInput("mask_index", kIndices),
                  OptionalInput("input_zero_point", bytes),
                  OptionalInput("weight_zero_point", bytes),
                  OptionalInput("past")},
       .attributes = AttentionAttributes({do_rotary, share_buffer}),
       .max_outputs = 2,
       .expand = ExpandQAttention},
      {.name = "com.microsoft.MultiHeadAttention",
       .types = kFloats,
       .inputs = {{"query"},
                  OptionalInput("key"),
                  OptionalInput("value"),
                  OptionalInput("bias"),
                  OptionalInput("key_padding_mask", kIndices),
                  OptionalInput("attention_bias"),
                  OptionalInput("past_key"),
                  OptionalInput("past_value"),
                  OptionalInput("past_sequence_length", kIndices),
                  OptionalInput("cache_indirection", kIndices)},
       .attributes = AttentionAttributes({}),
       .max_outputs = 4,
       .expand = ExpandMultiHead},
  };
}

}  // namespace memfit
