// ONNX's Attention and RotaryEmbedding, which are expanded into Attend and simpler ops.
#include <cmath>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/attend_patterns.h"

namespace memfit {
namespace {

// Returns an input as [batch, heads, length, size]. It has that shape already, or is [batch,
// length, heads * size], with the number of heads in the attribute `count`.
absl::StatusOr<ValueId> ByHead(Builder& builder, const Node& node, int input,
                               std::string_view count) {
  const TensorType type = builder.type(node.inputs[input]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(type, 3, 4));
  if (type.rank() == 4) return node.inputs[input];
  const int64_t heads = node.attributes.Has(count) ? node.attributes.Int(count) : 0;
  if (heads < 1 || type.shape[2] % heads != 0)
    return Invalid("'", count, "' must divide the last axis of ", ToString(type));
  const Shape split = {type.shape[0], type.shape[1], heads, type.shape[2] / heads};
  const ValueId result =
      builder.Transpose(builder.Reshape(node.inputs[input], split), {0, 2, 1, 3});
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return result;
}

// Undoes ByHead, if the first input needed it.
ValueId LikeFirstInput(Builder& builder, const Node& node, ValueId value, const Shape& by_head) {
  if (builder.type(node.inputs[0]).rank() == 4) return value;
  return builder.Reshape(builder.Transpose(value, {0, 2, 1, 3}),
                         {by_head[0], by_head[2], Times(by_head[1], by_head[3])});
}

// The masks of an Attention node: a bias to add to the scores, and bools that say which keys are
// visible. Each may be absent.
struct Masks {
  ValueId bias, visible;
  std::optional<int64_t> causal;  // Query i sees the keys up to i plus this.
};

// Positions are floats, which the tuned kernels compare.
DType PositionType(const Shape& shape) {
  return shape[2] + shape[3] < 1 << 24 ? DType::kFloat32 : DType::kFloat64;
}

// Masks out the keys beyond `nonpad_kv_seqlen`, and those outside a query's causal or sliding
// window. The queries are positioned after the past keys, or else so that they end at the last
// valid key.
void HideByPosition(Builder& builder, const Node& node, const Shape& shape, int64_t past,
                    Masks& masks) {
  const DType position = PositionType(shape);
  const auto keep_keys = [&](std::string_view comparison, ValueId bound) {
    const ValueId kept = builder.Emit(comparison, {Iota(builder, position, 0, shape[3]), bound});
    masks.visible = masks.visible ? builder.Emit("And", {masks.visible, kept}) : kept;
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

ValueId ApplyMasks(Builder& builder, ValueId scores, const Masks& masks) {
  const TensorType type = builder.type(scores);
  const auto keep_where = [&](ValueId visible) {
    scores = builder.Emit("Where", {visible, scores, builder.Scalar(type.dtype, -INFINITY)});
  };
  if (masks.bias) scores = builder.Emit("Add", {scores, masks.bias});
  if (masks.visible) keep_where(masks.visible);
  if (masks.causal && scores)
    keep_where(CausalMask(builder, type.shape[2], type.shape[3], *masks.causal));
  return scores;
}

// Zeroes the rows of the queries that see no key. It finds them from the first key that the masks
// leave visible, so it needs no tensor larger than the masks, and it keeps a NaN that has another
// cause.
ValueId ZeroFullyMaskedRows(Builder& builder, ValueId rows, const Masks& masks,
                            const Shape& shape) {
  if ((!masks.bias && !masks.visible) || shape[3] == 0) return rows;
  const DType position = PositionType(shape);
  const ValueId never = builder.Scalar(position, INFINITY);
  ValueId keys = Iota(builder, position, 0, shape[3]);
  if (masks.visible) keys = builder.Emit("Where", {masks.visible, keys, never});
  if (masks.bias) {
    const ValueId hidden = builder.Emit("IsInf", {masks.bias}, {{"detect_positive", 0}});
    keys = builder.Emit("Where", {hidden, never, keys});
  }
  const ValueId first = builder.Emit("ReduceMin", {keys}, {{"axes", Ints{-1}}});
  const ValueId last =
      masks.causal
          ? builder.Reshape(Iota(builder, position, *masks.causal, *masks.causal + shape[2]),
                            {shape[2], 1})
          : builder.Scalar(position, shape[3]);
  return builder.Emit("Where", {builder.Emit("LessOrEqual", {first, last}), rows,
                                builder.Scalar(builder.type(rows).dtype, 0)});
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
  MEMFIT_RETURN_IF_ERROR(builder.status());
  const Shape q = builder.type(query).shape, k = builder.type(key).shape,
              v = builder.type(value).shape;
  if (k[0] != q[0] || k[3] != q[3] || k[1] == 0 || q[1] % k[1] != 0 ||
      Part(k, 0, 3) != Part(v, 0, 3)) {
    return Invalid("the queries ", ToString(q), ", keys ", ToString(k), " and values ", ToString(v),
                   " do not fit together");
  }
  const int64_t shown = attributes.Int("qk_matmul_output_mode");
  if (shown < 0 || shown > 3) return Invalid("'qk_matmul_output_mode' must be from 0 to 3");

  const DType dtype = builder.type(query).dtype;
  const double scale = attributes.Has("scale") ? attributes.Float("scale") : 1 / std::sqrt(q[3]);
  const Shape shape = {q[0], q[1], q[2], k[2]}, by_head = {q[0], q[1], q[2], v[3]};
  MEMFIT_ASSIGN_OR_RETURN(const Masks masks, ReadMasks(builder, node, shape, k[2] - new_keys));
  const float cap = attributes.Float("softcap");
  const bool wide = attributes.Has("softmax_precision") &&
                    attributes.Int("softmax_precision") == static_cast<int>(DType::kFloat64);
  const ValueId flipped = builder.Transpose(key, {0, 1, 3, 2}), cast = builder.Cast(value, dtype);
  if (node.outputs.size() < 4 && !(cap > 0) && !wide && dtype != DType::kFloat64 &&
      builder.status().ok()) {
    Attributes settings = {{"scale", static_cast<float>(scale)}};
    if (masks.causal) settings.Set("causal", *masks.causal);
    ValueId result =
        AttendInGroups(builder, {query, flipped, cast, masks.bias, masks.visible}, settings);
    result = ZeroFullyMaskedRows(builder, result, masks, shape);
    return Values{LikeFirstInput(builder, node, result, by_head), key, value};
  }

  // The query heads that share a key head are taken as one head with more rows.
  const auto grouped = [&](ValueId rows, int64_t columns) {
    return builder.Reshape(rows, {q[0], k[1], q[1] / k[1] * q[2], columns});
  };
  const auto times = [&](ValueId x, double factor) {
    return builder.Emit("Mul", {x, builder.Scalar(dtype, factor)});
  };
  Values scores(4);
  scores[0] =
      builder.Reshape(builder.Emit("MatMul", {grouped(times(query, scale), q[3]), flipped}), shape);
  scores[1] = cap > 0 ? times(builder.Emit("Tanh", {times(scores[0], 1.0 / cap)}), cap) : scores[0];
  scores[2] = ApplyMasks(builder, scores[1], masks);
  scores[3] = builder.Cast(
      builder.Emit("Softmax", {builder.Cast(scores[2], wide ? DType::kFloat64 : dtype)}), dtype);
  scores[3] = ZeroFullyMaskedRows(builder, scores[3], masks, shape);
  const ValueId mixed = builder.Emit("MatMul", {grouped(scores[3], k[2]), cast});
  return Values{LikeFirstInput(builder, node, builder.Reshape(mixed, by_head), by_head), key, value,
                scores[shown]};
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
  return Values{LikeFirstInput(builder, node, result, shape)};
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
