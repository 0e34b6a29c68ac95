// ONNX Runtime's position encodings: rotary embeddings, and T5's bias by relative position.
#include <cmath>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/families.h"

namespace memfit {
namespace {

constexpr int64_t kMaxLength = 1 << 20;

// This is ONNX's RotaryEmbedding, except that the caches' width can give the size of a head, and
// that a single position is that of the first token. ONNX Runtime ignores `scale`.
absl::StatusOr<Values> ExpandRotary(Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(RefuseFeatures(node, {"is_packed_batching"}));
  const TensorType x = builder.type(node.inputs[0]), cache = builder.type(node.inputs[2]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(x, 3, 4));
  MEMFIT_RETURN_IF_ERROR(CheckRank(cache, 2, 2));
  const int64_t given = node.attributes.Int("rotary_embedding_dim");
  int64_t heads = x.rank() == 4 ? 1 : node.attributes.Int("num_heads");
  if (heads == 0 && given == 0 && cache.shape[1] > 0) heads = x.shape[2] / 2 / cache.shape[1];
  if (heads < 1 || x.shape.back() % heads != 0)
    return Invalid("'num_heads' must divide the last axis of ", ToString(x));
  const int64_t turned = given != 0 ? given : x.shape.back() / heads;
  for (const int table : {2, 3})
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, table, {cache.shape[0], turned / 2}));

  const int64_t length = x.shape[x.rank() - 2];
  ValueId positions = node.inputs[1];
  if (const TensorType type = builder.type(positions); type.rank() < 2 && type.elements() == 1) {
    positions = builder.Emit(
        "Add", {builder.Reshape(Iota(builder, type.dtype, 0, length), {1, length}), positions});
  } else {
    MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 1, {x.shape[0], length}));
  }
  return Values{builder.Emit("RotaryEmbedding",
                             {node.inputs[0], node.inputs[2], node.inputs[3], positions},
                             {{"interleaved", node.attributes.Int("interleaved")},
                              {"num_heads", heads},
                              {"rotary_embedding_dim", given}})};
}

// T5's bucket for a distance. Half of the buckets hold one distance each, and the others grow
// logarithmically up to `farthest`. The logarithms are in float32, as in T5's own code.
int64_t BucketOf(int64_t distance, int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  const float share = std::log(static_cast<float>(distance) / exact) /
                      std::log(static_cast<float>(farthest) / exact);
  return share < 1 ? std::min(exact + static_cast<int64_t>(share * (buckets - exact)), buckets - 1)
                   : buckets - 1;
}

// The table has the shape [buckets, heads], but its elements are stored head by head.
absl::StatusOr<Values> ExpandRelativeBias(Builder& builder, const Node& node) {
  const TensorType table = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(table, 2, 2));
  const int64_t queries = node.attributes.Int("query_length"),
                keys = node.attributes.Int("key_length"),
                farthest = node.attributes.Int("max_distance");
  if (std::min(queries, keys) < 1 || std::max(queries, keys) > kMaxLength)
    return Invalid("'query_length' and 'key_length' must be from 1 to ", kMaxLength);
  const bool both_ways = node.attributes.Int("is_bidirectional") != 0;
  const int64_t buckets = table.shape[0] / (both_ways ? 2 : 1);
  if (buckets < 2 || farthest <= buckets / 2)
    return Invalid("'max_distance' of ", farthest, " does not fit ", table.shape[0], " buckets");
  std::vector<int64_t> by_offset;  // The bucket for each key position minus query position.
  for (int64_t offset = 1 - queries; offset < keys; ++offset) {
    by_offset.push_back(offset <= 0 ? BucketOf(-offset, buckets, farthest)
                        : both_ways ? buckets + BucketOf(offset, buckets, farthest)
                                    : 0);
  }
  const auto gather = [&](ValueId from, ValueId indices) {
    return builder.Emit("Gather", {from, indices}, {{"axis", 2}});
  };
  const ValueId biases =
      gather(builder.Reshape(node.inputs[0], {1, table.shape[1], table.shape[0]}),
             builder.AddConstant(MakeInts({DType::kInt64, {queries + keys - 1}}, by_offset)));
  const ValueId offsets = builder.Emit(
      "Sub", {Iota(builder, DType::kInt32, queries - 1, queries - 1 + keys),
              builder.Reshape(Iota(builder, DType::kInt32, 0, queries), {queries, 1})});
  return Values{gather(biases, offsets)};
}

}  // namespace

std::vector<Op> ContribPositionOps() {
  return {
      {.name = "com.microsoft.RotaryEmbedding",
       .types = kFloats,
       .inputs = {{"input"}, TypedInput("position_ids", kIndices), {"cos_cache"}, {"sin_cache"}},
       .attributes = {{"interleaved", 0},
                      {"is_packed_batching", 0},
                      {"num_heads", 0},
                      {"rotary_embedding_dim", 0},
                      Optional<float>("scale")},
       .expand = ExpandRotary},
      {.name = "com.microsoft.RelativePositionBias",
       .types = kFloats,
       .inputs = {{"bias_table"},
                  TypedInput("query_length", kIndices),
                  TypedInput("key_length", kIndices)},
       .attributes = {{"is_bidirectional", 0},
                      Required<int64_t>("max_distance"),
                      Optional<int64_t>("query_length"),
                      Optional<int64_t>("key_length")},
       .expand = ExpandRelativeBias},
  };
}

}  // namespace memfit
