// ONNX's Attention and RotaryEmbedding, which are expanded into Attend and simpler ops.
#include <cmath>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/heads.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Returns an input as [batch, heads, length, size], with the number of heads of a 3-D input in the
// attribute `count`.
absl::StatusOr<ValueId> ByHead(Builder& builder, const Node& node, int input,
                               std::string_view count) {
  return SplitHeads(builder, node.inputs[input], node.attributes, count);
}

// Undoes ByHead, if the first input needed it.
ValueId LikeFirstInput(Builder& builder, const Node& node, ValueId value) {
  return builder.type(node.inputs[0]).rank() == 4 ? value : MergeHeads(builder, value);
}

// Masks out the keys beyond `nonpad_kv_seqlen`, and those outside a query's causal or sliding
// window. The queries are positioned after the past keys, or else so that they end at the last
// valid key.
void HideByPosition(Builder& builder, const Node& node, const Shape& shape, int64_t past,
                    Masks& masks) {
  const DType position = PositionType(shape[2] + shape[3]);
  const auto keep_keys = [&](std::string_view comparison, ValueId bound) {
    KeepKeys(builder, Iota(builder, position, 0, shape[3]), comparison, bound, masks);
  };
  ValueId lengths = node.inputs[6];
  if (lengths) {
    lengths = builder.Reshape(builder.Cast(lengths, position), {shape[0], 1, 1, 1});
    keep_keys("Less", lengths);
  }
  const bool by_lengths = lengths && !node.inputs[4];
  const auto queries_plus = [&](int64_t shift) {
    const int64_t first = std::clamp(shift, -shape[2] - shape[3], shape[2] + shape[3]) +
                          (by_lengths ? -shape[2] : past);
    const ValueId column =
        builder.Reshape(Iota(builder, position, first, first + shape[2]), {shape[2], 1});
    return by_lengths ? builder.Emit("Add", {lengths, column}) : column;
  };
  const int64_t left = node.attributes.Int("left_window_size");
  const int64_t right =
      node.attributes.Int("is_causal") != 0 ? 0 : node.attributes.Int("right_window_size");
  if (left >= 0) keep_keys("GreaterOrEqual", queries_plus(-left));
  if (right < 0) return;
  if (by_lengths) return keep_keys("LessOrEqual", queries_plus(right));
  masks.causal = past + std::min(right, shape[3]);
}

// Emits the masks for scores of `shape`, which is [batch, heads, queries, keys].
absl::StatusOr<Masks> ReadMasks(Builder& builder, const Node& node, const Shape& shape,
                                int64_t past) {
  Masks masks;
  if (ValueId mask = node.inputs[3]) {
    const TensorType type = builder.type(mask);
    if (type.rank() > 0 && type.shape.back() < shape[3]) {
      mask = builder.Emit(
          "Pad", {mask, {}, builder.Scalar(type.dtype, IsFloat(type.dtype) ? -INFINITY : 0)},
          {{"pads", Ints{0, shape[3] - type.shape.back()}}, {"axes", Ints{-1}}});
    }
    MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("attn_mask", builder.type(mask).shape, shape));
    if (type.dtype == DType::kBool) {
      masks.visible = mask;
    } else {
      masks.bias = builder.Cast(mask, builder.type(node.inputs[0]).dtype);
    }
  }
  HideByPosition(builder, node, shape, past, masks);
  return masks;
}

// Attention's outputs are the result, the keys and the values with their past, and the scores at
// the stage that `qk_matmul_output_mode` selects.
absl::StatusOr<Values> ExpandAttention(Builder& builder, const Node& node) {
  const Attributes& attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const ValueId query, ByHead(builder, node, 0, "q_num_heads"));
  MEMFIT_ASSIGN_OR_RETURN(ValueId key, ByHead(builder, node, 1, "kv_num_heads"));
  MEMFIT_ASSIGN_OR_RETURN(ValueId value, ByHead(builder, node, 2, "kv_num_heads"));
  const int64_t new_keys = builder.type(key).shape[2];
  if (node.inputs[4]) key = builder.Emit("Concat", {node.inputs[4], key}, {{"axis", 2}});
  if (node.inputs[5]) value = builder.Emit("Concat", {node.inputs[5], value}, {{"axis", 2}});
  const Heads heads = {query, key, value};
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, ShapeOfScores(builder, heads));
  const int64_t shown = attributes.Int("qk_matmul_output_mode");
  if (shown < 0 || shown > 3) return Invalid("'qk_matmul_output_mode' must be from 0 to 3");

  MEMFIT_ASSIGN_OR_RETURN(const Masks masks, ReadMasks(builder, node, shape, shape[3] - new_keys));
  Scoring scoring = {
      .cap = attributes.Float("softcap"),
      .in_float64 = attributes.Has("softmax_precision") &&
                    attributes.Int("softmax_precision") == static_cast<int>(DType::kFloat64),
      .keeps_scores = node.outputs.size() == 4,
      .zeroes_masked_rows = true};
  if (attributes.Has("scale")) scoring.scale = attributes.Float("scale");
  const Attended attended = AttendByHead(builder, heads, masks, scoring);
  return Values{LikeFirstInput(builder, node, attended.result), key, value, attended.scores[shown]};
}

absl::StatusOr<Values> ExpandRotary(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId x, ByHead(builder, node, 0, "num_heads"));
  const Shape shape = builder.type(x).shape;
  const int64_t given = node.attributes.Int("rotary_embedding_dim"),
                turned = given == 0 ? shape[3] : given, half = turned / 2;
  if (turned < 0 || turned > shape[3] || turned % 2 != 0)
    return Invalid(turned, " of a head's ", shape[3], " elements cannot be rotated in pairs");
  Values tables = {node.inputs[1], node.inputs[2]};
  for (ValueId& table : tables) {
    if (node.inputs[3]) table = builder.Emit("Gather", {table, node.inputs[3]});
    MEMFIT_RETURN_IF_ERROR(builder.status());
    MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(table), 3, 3));
    MEMFIT_RETURN_IF_ERROR(
        CheckBroadcastsTo("a cache", builder.type(table).shape, {shape[0], shape[2], half}));
    table = builder.Emit("Unsqueeze", {table}, {{"axes", Ints{1}}});
  }
  const auto part = [&](int64_t start, int64_t end, int64_t step) {
    return builder.Emit(
        "Slice", {x},
        {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{3}}, {"steps", Ints{step}}});
  };
  const bool interleaved = node.attributes.Int("interleaved") != 0;
  const ValueId a = interleaved ? part(0, turned, 2) : part(0, half, 1),
                b = interleaved ? part(1, turned, 2) : part(half, turned, 1);
  const auto combine = [&](std::string_view op, ValueId for_a, ValueId for_b) {
    const ValueId sum =
        builder.Emit(op, {builder.Emit("Mul", {a, for_a}), builder.Emit("Mul", {b, for_b})});
    return interleaved ? builder.Emit("Unsqueeze", {sum}, {{"axes", Ints{4}}}) : sum;
  };
  ValueId result = builder.Emit(
      "Concat", {combine("Sub", tables[0], tables[1]), combine("Add", tables[1], tables[0])},
      {{"axis", -1}});
  result = builder.Reshape(result, {shape[0], shape[1], shape[2], turned});
  if (turned < shape[3])
    result = builder.Emit("Concat", {result, part(turned, shape[3], 1)}, {{"axis", 3}});
  return Values{LikeFirstInput(builder, node, result)};
}

}  // namespace

std::vector<Op> AttentionOps() {
  return {
      {.name = "Attention",
       .types = kFloats,
       .inputs = {{"Q"},
                  {"K"},
                  TypedInput("V", kFloats),
                  OptionalInput("attn_mask", kTensors),
                  OptionalInput("past_key"),
                  OptionalInput("past_value", kFloats),
                  OptionalInput("nonpad_kv_seqlen", kIndices)},
       .attributes = {{"is_causal", 0},
                      Optional<int64_t>("kv_num_heads"),
                      {"left_window_size", -1},
                      Optional<int64_t>("q_num_heads"),
                      {"qk_matmul_output_mode", 0},
                      {"right_window_size", -1},
                      Optional<float>("scale"),
                      {"softcap", 0.0f},
                      Optional<int64_t>("softmax_precision")},
       .max_outputs = 4,
       .expand = ExpandAttention},
      {.name = "RotaryEmbedding",
       .types = kFloats,
       .inputs = {{"X"}, {"cos_cache"}, {"sin_cache"}, OptionalInput("position_ids", kIndices)},
       .attributes = {{"interleaved", 0},
                      Optional<int64_t>("num_heads"),
                      {"rotary_embedding_dim", 0}},
       .expand = ExpandRotary},
  };
}

}  // namespace memfit
