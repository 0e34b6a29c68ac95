// ONNX Runtime's GroupQueryAttention: a decoder's attention, with its rotary embedding and its
// cache of keys and values. The length of each sequence is data, and no shape depends on it.
#include <optional>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/families.h"

namespace memfit {
namespace {

enum Input {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,  // seqlens_k: the position of each sequence's last real token.
  kTotalLength,
  kCos,
  kSin,
  kPositionIds,
  kBias,
  kSink,
  kQueryNorm = 14,
  kKeyNorm,
};

// The extents of a node's cache, and where in it the new tokens go.
struct Cache {
  int64_t batch = 0, heads = 0, tokens = 0;
  int64_t past_rows = 0;  // The rows of each head in past_key.
  int64_t rows = 0;       // The rows of each head in present_key.
  int64_t keys = 0;       // How many of those rows the attention may read.
  bool prompt = false;    // Whether the new tokens are known, when planning, to have no past.

  // The values below are of this type, but for `is_prompt`, which is a bool.
  DType position = DType::kFloat32;
  ValueId total, is_prompt;  // Scalars.
  ValueId begin, end;        // [batch, 1, 1, 1]: the first new row, and the end of the real tokens.
  ValueId positions;         // [batch or 1, 1, tokens, 1]: the row of each new token.
};

absl::Status CheckAttributes(const Node& node) {
  const Attributes& attributes = node.attributes;
  MEMFIT_RETURN_IF_ERROR(
      RefuseFeatures(node, {"k_scale", "v_scale", "kv_cache_bit_width", "qk_output",
                            "query_seqlens", "sliding_window_cache"}));
  if (node.outputs.size() > 3) return Invalid("the output 'output_qk' is not supported");
  for (const char* name : {"k_quant_type", "v_quant_type"})
    MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, name, {"NONE"}));
  if (attributes.Int("causal") == 0 && attributes.Int("local_window_size") >= 0)
    return Invalid("'local_window_size' needs 'causal'");
  for (const int first : {kKey, kPastKey, kCos, kQueryNorm}) {
    if (!node.inputs[first] == !node.inputs[first + 1]) continue;
    return Invalid("'", node.op->inputs[first].name, "' and '", node.op->inputs[first + 1].name,
                   "' must be given together");
  }
  return absl::OkStatus();
}

// Returns the new queries, keys and values by head. Without a `key`, `query` holds all three.
absl::StatusOr<Heads> ReadHeads(Builder& builder, const Node& node) {
  const Attributes& attributes = node.attributes;
  Heads heads = {node.inputs[kQuery], node.inputs[kKey], node.inputs[kValue]};
  const TensorType query = builder.type(heads.query);
  MEMFIT_RETURN_IF_ERROR(CheckRank(query, 3, 3));
  const int64_t count = attributes.Int("num_heads"), shared = attributes.Int("kv_num_heads"),
                width = query.shape[2];
  if (shared < 1 || count < 1 || count > width || count % shared != 0) {
    return Invalid("'num_heads' of ", count, " and 'kv_num_heads' of ", shared, " do not fit ",
                   ToString(query));
  }
  const int64_t parts = heads.key ? count : count + 2 * shared, size = width / parts;
  if (width % parts != 0) return Invalid(ToString(query), " does not split into ", parts, " heads");
  for (const int input : {kKey, kValue}) {
    MEMFIT_RETURN_IF_ERROR(
        CheckInputShape(builder, node, input, {query.shape[0], query.shape[1], shared * size}));
  }
  for (const int input : {kQueryNorm, kKeyNorm})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, input, {size}));
  if (!heads.key)
    heads = SplitQkv(builder, heads.query, {count * size, shared * size, shared * size});
  MEMFIT_ASSIGN_OR_RETURN(heads.query, SplitHeads(builder, heads.query, attributes, "num_heads"));
  MEMFIT_ASSIGN_OR_RETURN(heads.key, SplitHeads(builder, heads.key, attributes, "kv_num_heads"));
  MEMFIT_ASSIGN_OR_RETURN(heads.value,
                          SplitHeads(builder, heads.value, attributes, "kv_num_heads"));
  return heads;
}

// Returns total_sequence_length, if it is known or the shapes leave only one choice.
std::optional<int64_t> KnownTotal(Builder& builder, const Node& node, const Cache& cache) {
  if (const std::optional<double> total = builder.NumberIn(node.inputs[kTotalLength]))
    return static_cast<int64_t>(*total);
  if (const Shape bias = builder.type(node.inputs[kBias]).shape; bias.size() == 4) return bias[3];
  if (cache.past_rows < cache.tokens) return cache.past_rows + cache.tokens;
  return std::nullopt;
}

// The cache grows by the new tokens if the total length is beyond its rows. Otherwise, and if the
// total is known only at run time, it has a fixed capacity. `key` is the shape of the new keys.
absl::StatusOr<Cache> ReadCache(Builder& builder, const Node& node, const Shape& key) {
  Cache cache = {.batch = key[0], .heads = key[1], .tokens = key[2]};
  if (node.inputs[kPastKey]) {
    const TensorType past = builder.type(node.inputs[kPastKey]);
    MEMFIT_RETURN_IF_ERROR(CheckRank(past, 4, 4));
    cache.past_rows = past.shape[2];
  }
  for (const int input : {kPastKey, kPastValue}) {
    MEMFIT_RETURN_IF_ERROR(
        CheckInputShape(builder, node, input, {key[0], key[1], cache.past_rows, key[3]}));
  }
  if (builder.type(node.inputs[kLastPositions]).elements() != cache.batch)
    return Invalid("'seqlens_k' must have one number for each of ", cache.batch, " sequences");
  if (builder.type(node.inputs[kTotalLength]).elements() != 1)
    return Invalid("'total_sequence_length' must be one number");
  const std::optional<int64_t> total = KnownTotal(builder, node, cache);
  cache.keys = total.value_or(cache.past_rows);
  cache.rows = std::max(cache.keys, cache.past_rows);
  cache.prompt = total == cache.tokens;
  if (cache.keys < cache.tokens ||
      (cache.keys > cache.past_rows && cache.keys != cache.past_rows + cache.tokens)) {
    return Invalid("'total_sequence_length' of ", cache.keys, " does not fit ", cache.tokens,
                   " new tokens and a cache of ", cache.past_rows);
  }

  cache.position = PositionType(Times(Times(cache.batch, cache.heads), cache.rows) + cache.tokens);
  const auto number = [&](int64_t value) { return builder.Scalar(cache.position, value); };
  const auto read = [&](int input, Shape shape) {
    return builder.Reshape(builder.Cast(node.inputs[input], cache.position), std::move(shape));
  };
  cache.total = total ? number(*total) : read(kTotalLength, {});
  cache.is_prompt = builder.Emit("Equal", {cache.total, number(cache.tokens)});
  cache.end = builder.Emit("Add", {read(kLastPositions, {cache.batch, 1, 1, 1}), number(1)});
  // A prompt may be padded at its end. Later tokens are all real.
  cache.begin =
      cache.prompt
          ? number(0)
          : builder.Emit("Where", {cache.is_prompt, number(0),
                                   builder.Emit("Sub", {cache.end, number(cache.tokens)})});
  const ValueId steps = Iota(builder, cache.position, 0, cache.tokens);
  cache.positions =
      builder.Emit("Add", {cache.begin, builder.Reshape(steps, {1, 1, cache.tokens, 1})});
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return cache;
}

// Returns the position of each new token in the rotary tables. A prompt's positions count on from
// the first of the position_ids.
absl::StatusOr<ValueId> RotaryPositions(Builder& builder, const Node& node, const Cache& cache) {
  const ValueId ids = node.inputs[kPositionIds];
  const Shape shape = {builder.type(cache.positions).shape[0], cache.tokens};
  const ValueId rows = builder.Cast(builder.Reshape(cache.positions, shape), DType::kInt64);
  if (!ids) return rows;
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, kPositionIds, {cache.batch, cache.tokens}));
  const ValueId first = SliceRange(builder, SliceRange(builder, ids, 0, 0, 1), 1, 0, 1);
  return builder.Emit("Where", {cache.is_prompt, builder.Emit("Add", {first, rows}), ids});
}

// Applies the optional RMS normalisation, and then the optional rotation, to the queries and keys.
absl::Status NormalizeAndRotate(Builder& builder, const Node& node, const Cache& cache,
                                Heads& heads) {
  const Attributes& attributes = node.attributes;
  const auto normalize = [&](ValueId& x, int weight, std::string_view own) {
    if (!node.inputs[weight]) return;
    const float epsilon = attributes.Float(attributes.Has(own) ? own : "qk_norm_epsilon");
    x = builder.Emit("RMSNormalization", {x, node.inputs[weight]}, {{"epsilon", epsilon}});
  };
  normalize(heads.query, kQueryNorm, "q_norm_epsilon");
  normalize(heads.key, kKeyNorm, "k_norm_epsilon");
  if (attributes.Int("do_rotary") != 1) return builder.status();
  const Shape table = builder.type(node.inputs[kCos]).shape;
  if (table.size() != 2 || table[1] == 0)
    return Invalid("'do_rotary' needs a 'cos_cache' and a 'sin_cache' of [positions, pairs]");
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, kSin, table));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId positions, RotaryPositions(builder, node, cache));
  const Attributes rotation = {{"interleaved", attributes.Int("rotary_interleaved") == 1 ? 1 : 0},
                               {"rotary_embedding_dim", 2 * table[1]}};
  for (ValueId* x : {&heads.query, &heads.key}) {
    *x = builder.Emit("RotaryEmbedding", {*x, node.inputs[kCos], node.inputs[kSin], positions},
                      rotation);
  }
  return builder.status();
}

// Returns ScatterND's indices of the new tokens, in a cache that is flattened to rows. If a length
// does not fit the cache they are out of range, which fails the run.
ValueId RowsToWrite(Builder& builder, const Cache& cache) {
  const auto number = [&](int64_t value) { return builder.Scalar(cache.position, value); };
  const auto at_most = [&](ValueId a, ValueId b) { return builder.Emit("LessOrEqual", {a, b}); };
  const int64_t heads = Times(cache.batch, cache.heads);
  const ValueId longest = builder.Emit("Max", {cache.end, cache.total});
  const ValueId fits =
      builder.Emit("And", {at_most(number(0), cache.begin), at_most(longest, number(cache.keys))});
  const ValueId firsts = builder.Reshape(
      builder.Emit("Mul", {Iota(builder, cache.position, 0, heads), number(cache.rows)}),
      {cache.batch, cache.heads, 1, 1});
  const ValueId rows = builder.Emit("Add", {firsts, cache.positions});
  return builder.Cast(builder.Emit("Where", {fits, rows, number(Times(heads, cache.rows))}),
                      DType::kInt64);
}

// Returns `past` with the `fresh` rows written into it. After those, a cache of fixed capacity
// keeps its rows, and one that grows has zeros.
ValueId Append(Builder& builder, const Cache& cache, ValueId past, ValueId fresh, ValueId rows) {
  if (!builder.status().ok()) return {};
  if (cache.prompt && cache.rows == cache.tokens) return fresh;
  const auto joined = [&](ValueId a, ValueId b) {
    return builder.Emit("Concat", {a, b}, {{"axis", 2}});
  };
  if (cache.prompt) return joined(fresh, SliceRange(builder, past, 2, cache.tokens, cache.rows));
  const TensorType type = builder.type(fresh);
  if (cache.rows > cache.past_rows) {
    const ValueId zero = builder.Scalar(type.dtype, 0);
    const ValueId old =
        builder.Reshape(Iota(builder, cache.position, 0, cache.past_rows), {cache.past_rows, 1});
    past = joined(builder.Emit("Where", {builder.Emit("Less", {old, cache.begin}), past, zero}),
                  builder.Emit("Expand", {zero}, {{"shape", type.shape}}));
  }
  const Shape flat = {Times(Times(cache.batch, cache.heads), cache.rows), type.shape[3]};
  return builder.Reshape(builder.Emit("ScatterND", {builder.Reshape(past, flat), rows, fresh}),
                         {cache.batch, cache.heads, cache.rows, type.shape[3]});
}

// A query sees the real tokens up to itself. A window of n leaves it the last n positions.
Masks HideByPosition(Builder& builder, const Attributes& attributes, const Cache& cache,
                     bool sink) {
  Masks masks;
  const ValueId keys = Iota(builder, cache.position, 0, cache.keys);
  KeepKeys(builder, keys, "Less", cache.end, masks);
  if (attributes.Int("causal") != 0 && cache.prompt) {
    masks.causal = 0;
  } else if (attributes.Int("causal") != 0 && cache.tokens > 1) {
    KeepKeys(builder, keys, "LessOrEqual", cache.positions, masks);
  }
  if (const int64_t window = attributes.Int("local_window_size");
      window >= 0 && window < cache.keys) {
    const auto minus = [&](ValueId x, int64_t number) {
      return builder.Emit("Sub", {x, builder.Scalar(cache.position, number)});
    };
    // With a sink or a soft cap, ONNX Runtime gives padding the window of the last real token.
    const ValueId last = sink || attributes.Float("softcap") > 0
                             ? builder.Emit("Min", {cache.positions, minus(cache.end, 1)})
                             : cache.positions;
    const ValueId before = minus(last, window);
    KeepKeys(builder, keys, "Greater", before, masks);
  }
  return masks;
}

// An attention sink adds exp(sink) to the softmax's denominator. This puts it first among the keys:
// a key and a value of zeros, with the sink as its bias. Without `sinks` that bias is zero.
void AddSink(Builder& builder, ValueId sinks, const Shape& scores, Heads& heads, Masks& masks) {
  const auto padded = [&](ValueId x, int64_t axis, Ints pads, ValueId fill = {}) {
    return builder.Emit("Pad", {x, {}, fill}, {{"pads", std::move(pads)}, {"axes", Ints{axis}}});
  };
  heads.key = padded(heads.key, 2, {1, 0});
  heads.value = padded(heads.value, 2, {1, 0});
  masks.visible = padded(masks.visible, 3, {1, 0}, builder.Scalar(DType::kBool, 1));
  if (masks.causal) ++*masks.causal;
  if (masks.bias) masks.bias = padded(masks.bias, 3, {1, 0});
  if (!sinks) return;
  sinks = padded(builder.Reshape(sinks, {1, scores[1], 1, 1}), 3, {0, scores[3]});
  masks.bias = masks.bias ? builder.Emit("Add", {masks.bias, sinks}) : sinks;
}

absl::StatusOr<Values> ExpandGroupQuery(Builder& builder, const Node& node) {
  const Attributes& attributes = node.attributes;
  MEMFIT_RETURN_IF_ERROR(CheckAttributes(node));
  MEMFIT_ASSIGN_OR_RETURN(Heads heads, ReadHeads(builder, node));
  MEMFIT_ASSIGN_OR_RETURN(const Cache cache,
                          ReadCache(builder, node, builder.type(heads.key).shape));
  MEMFIT_RETURN_IF_ERROR(NormalizeAndRotate(builder, node, cache, heads));
  const ValueId rows = cache.prompt ? ValueId() : RowsToWrite(builder, cache);
  const ValueId keys = Append(builder, cache, node.inputs[kPastKey], heads.key, rows),
                values = Append(builder, cache, node.inputs[kPastValue], heads.value, rows);
  if (!cache.prompt) {
    heads.key = SliceRange(builder, keys, 2, 0, cache.keys);
    heads.value = SliceRange(builder, values, 2, 0, cache.keys);
  }
  MEMFIT_ASSIGN_OR_RETURN(const Shape scores, ShapeOfScores(builder, heads));
  const bool sink = node.inputs[kSink] || attributes.Int("smooth_softmax") == 1;
  Masks masks = HideByPosition(builder, attributes, cache, sink);
  masks.bias = node.inputs[kBias];
  if (masks.bias) MEMFIT_RETURN_IF_ERROR(CheckAttentionBias(builder.type(masks.bias), scores));
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, kSink, {scores[1]}));
  if (sink) AddSink(builder, node.inputs[kSink], scores, heads, masks);
  Scoring scoring = ScaledScoring(attributes);
  scoring.cap = attributes.Float("softcap");
  // A window may hold no real token, if it is empty or lies in the padding of a prompt.
  const int64_t window = attributes.Int("local_window_size");
  scoring.zeroes_masked_rows = !sink && window >= 0 && window < cache.tokens;
  const ValueId result = AttendByHead(builder, heads, masks, scoring).result;
  return Values{MergeHeads(builder, result), keys, values};
}

}  // namespace

std::vector<Op> ContribGroupQueryOps() {
  const TypeSet int32 = SetOf(DType::kInt32);
  return {{.name = "com.microsoft.GroupQueryAttention",
           .types = kFloats,
           .inputs = {{"query"},
                      OptionalInput("key"),
                      OptionalInput("value"),
                      OptionalInput("past_key"),
                      OptionalInput("past_value"),
                      TypedInput("seqlens_k", int32),
                      TypedInput("total_sequence_length", int32),
                      OptionalInput("cos_cache"),
                      OptionalInput("sin_cache"),
                      OptionalInput("position_ids", SetOf(DType::kInt64)),
                      OptionalInput("attention_bias"),
                      OptionalInput("head_sink"),
                      OptionalInput("k_scale", kFloats),
                      OptionalInput("v_scale", kFloats),
                      OptionalInput("q_norm_weight"),
                      OptionalInput("k_norm_weight"),
                      OptionalInput("query_seqlens", int32)},
           .attributes = {{"causal", 1},
                          {"do_rotary", 0},
                          Optional<float>("k_norm_epsilon"),
                          {"k_quant_type", "NONE"},
                          {"kv_cache_bit_width", 0},
                          Required<int64_t>("kv_num_heads"),
                          {"local_window_size", -1},
                          Required<int64_t>("num_heads"),
                          Optional<float>("q_norm_epsilon"),
                          {"qk_norm_epsilon", 1e-6f},
                          {"qk_output", 0},
                          {"rotary_interleaved", 0},
                          {"scale", 0.0f},
                          {"sliding_window_cache", 0},
                          {"smooth_softmax", -1},
                          {"softcap", 0.0f},
                          {"v_quant_type", "NONE"}},
           .max_outputs = 4,
           .expand = ExpandGroupQuery}};
}

}  // namespace memfit
