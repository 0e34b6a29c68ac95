// Attend, memfit's own op for fused attention. Its kernels need never hold the matrix of scores.
#include <cmath>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/attend_patterns.h"

namespace memfit {
namespace {

Shape BatchOf(const Shape& shape) { return Part(shape, 0, shape.size() - 2); }

// Attend computes softmax(scale * Q K + bias) V, for Q [..., queries, depth], K [..., depth, keys]
// and V [..., keys, width]. The other operands' leading axes broadcast to Q's, which is how heads
// share keys.
//
// The bias is added to the finished, scaled product. That score is then replaced: by `fill`, or
// else -infinity, where `mask` is false, and by -infinity for key j of query i if j > i + `causal`.
// With `zero_nan`, a query whose weights are NaN, as when it sees no key, has weights of zero.
absl::StatusOr<Types> InferAttend(Operands& in) {
  for (const int input : {0, 1, 2}) MEMFIT_RETURN_IF_ERROR(CheckRank(in[input], 2));
  const Shape &q = in[0].shape, &k = in[1].shape, &v = in[2].shape, batch = BatchOf(q);
  const int64_t queries = q[q.size() - 2], keys = k.back();
  if (k[k.size() - 2] != q.back() || v[v.size() - 2] != keys) {
    return Invalid("the queries ", ToString(q), ", keys ", ToString(k), " and values ", ToString(v),
                   " do not fit together");
  }
  MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("K", BatchOf(k), batch));
  MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("V", BatchOf(v), batch));
  const Shape scores = ConcatShapes({batch, {queries, keys}});
  if (in.has(3)) MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("bias", in[3].shape, scores));
  if (in.has(4)) MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("mask", in[4].shape, scores));
  if (in.attributes.Has("causal")) {
    in.attributes.Set("causal", std::clamp(in.attributes.Int("causal"), -queries, keys));
  }
  return Types{{in[0].dtype, ConcatShapes({batch, {queries, v.back()}})}};
}

absl::StatusOr<Values> ExpandAttend(Builder& builder, const Node& node) {
  const TensorType q = builder.type(node.inputs[0]);
  const auto scalar = [&](double number) { return builder.Scalar(q.dtype, number); };
  ValueId scores = builder.Emit("MatMul", {node.inputs[0], node.inputs[1]});
  scores = builder.Emit("Mul", {scores, scalar(node.attributes.Float("scale"))});
  if (node.inputs[3]) scores = builder.Emit("Add", {scores, node.inputs[3]});
  if (node.inputs[4]) {
    const float fill = node.attributes.Has("fill") ? node.attributes.Float("fill") : -INFINITY;
    scores = builder.Emit("Where", {node.inputs[4], scores, scalar(fill)});
  }
  if (node.attributes.Has("causal")) {
    const ValueId visible =
        CausalMask(builder, q.shape[q.rank() - 2], builder.type(node.inputs[1]).shape.back(),
                   node.attributes.Int("causal"));
    scores = builder.Emit("Where", {visible, scores, scalar(-INFINITY)});
  }
  ValueId weights = builder.Emit("Softmax", {scores});
  if (node.attributes.Int("zero_nan") != 0) {
    weights = builder.Emit("Where", {builder.Emit("IsNaN", {weights}), scalar(0), weights});
  }
  return Values{builder.Emit("MatMul", {weights, node.inputs[2]})};
}

// Counts the two matrix products.
double FlopsOfAttend(const Graph& graph, const Node& node) {
  const TensorType &q = graph.values[node.inputs[0]].type, &k = graph.values[node.inputs[1]].type;
  const double results = graph.values[node.outputs[0]].type.elements();
  return 2 * (results + q.elements()) * k.shape.back();
}

Footprints FootprintsOfAttend(const Cut& cut) {
  const int queries = cut.output.rank() - 2;
  if (cut.axis > queries) return {};
  Footprints footprints = BroadcastFootprints(cut);
  if (cut.axis == queries) footprints[1] = footprints[2] = {};
  return footprints;
}

void NarrowAttend(const Cut& cut, const Tile& tile, Attributes& attributes) {
  if (cut.axis == cut.output.rank() - 2 && attributes.Has("causal")) {
    attributes.Set("causal", attributes.Int("causal") + tile.output.begin);
  }
}

}  // namespace

std::vector<Op> AttendOps() {
  return {{.name = "Attend",
           .types = SetOf(DType::kFloat16, DType::kBFloat16, DType::kFloat32),
           .inputs = {{"Q"}, {"K"}, {"V"}, OptionalInput("bias"), OptionalInput("mask", kBools)},
           .attributes = {{"scale", 1.0f},
                          Optional<int64_t>("causal"),
                          Optional<float>("fill"),
                          {"zero_nan", 0}},
           .infer = InferAttend,
           .expand = ExpandAttend,
           .recognize = RecognizeAttend,
           .footprints = FootprintsOfAttend,
           .narrow = NarrowAttend,
           .flops = FlopsOfAttend,
           .in_place = true,
           .in_onnx = false}};
}

}  // namespace memfit
