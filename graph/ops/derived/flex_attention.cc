// FlexAttention: attention whose scores and probabilities pass through subgraphs of the user's.
#include <cmath>

#include "memfit/graph/ops/derived/families.h"
#include "memfit/graph/ops/flow/operands.h"
#include "memfit/graph/ops/heads.h"

namespace memfit {
namespace {

constexpr int kOperands = 3;

// Passes `value` through the subgraph in the attribute `name`, if there is one.
absl::StatusOr<ValueId> Modified(Builder& builder, const Node& node, std::string_view name,
                                 ValueId value) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (!node.attributes.Has(name)) return value;
  Values inputs = {value};
  inputs.insert(inputs.end(), node.inputs.begin() + kOperands, node.inputs.end());
  MEMFIT_ASSIGN_OR_RETURN(const Values results,
                          At(builder.Inline(*node.attributes.Get<GraphPtr>(name), inputs), name));
  if (results.size() == 1 && builder.type(results[0]) == builder.type(value)) return results[0];
  return Invalid("'", name, "' must give one ", ToString(builder.type(value)));
}

absl::StatusOr<DType> SoftmaxType(const Attributes& attributes, DType operands) {
  if (!attributes.Has("softmax_precision"))
    return operands == DType::kFloat64 ? operands : DType::kFloat32;
  const std::optional<DType> dtype = DTypeFromNumber(attributes.Int("softmax_precision"));
  if (dtype && (SetOf(*dtype) & kFloats) != 0) return *dtype;
  return Invalid("'softmax_precision' is not a supported float type");
}

absl::StatusOr<Values> ExpandFlexAttention(Builder& builder, const Node& node) {
  for (int i = 0; i < kOperands; ++i)
    MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(node.inputs[i]), 4, 4));
  const Heads heads = {node.inputs[0], node.inputs[1], node.inputs[2]};
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, ShapeOfScores(builder, heads));
  const auto [dtype, q] = builder.type(heads.query);
  const Shape v = builder.type(heads.value).shape;
  MEMFIT_ASSIGN_OR_RETURN(const DType precise, SoftmaxType(node.attributes, dtype));
  // The query heads that share a key head are taken as one head with more rows.
  const auto times = [&](ValueId rows, int64_t depth, ValueId matrices) {
    return builder.Emit("MatMul", {builder.Reshape(rows, {q[0], v[1], q[1] / v[1] * q[2], depth}),
                                   builder.Cast(matrices, dtype)});
  };
  const double scale =
      node.attributes.Has("scale") ? node.attributes.Float("scale") : 1 / std::sqrt(q[3]);
  const ValueId products = times(heads.query, q[3], builder.Transpose(heads.key, {0, 1, 3, 2}));
  const ValueId scaled = builder.Emit(
      "Mul",
      {builder.Cast(builder.Reshape(products, shape), precise), builder.Scalar(precise, scale)});
  MEMFIT_ASSIGN_OR_RETURN(const ValueId scores, Modified(builder, node, "score_mod", scaled));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId weights,
                          Modified(builder, node, "prob_mod", builder.Emit("Softmax", {scores})));
  return Values{builder.Reshape(times(builder.Cast(weights, dtype), v[2], heads.value),
                                {q[0], q[1], q[2], v[3]})};
}

}  // namespace

std::vector<Op> FlexAttentionOps() {
  return {{.name = "ai.onnx.preview.FlexAttention",
           .types = kFloats,
           .inputs = {{"Q"}, {"K"}, {"V"}, kPassedValues},
           .attributes = {Optional<float>("scale"),
                          Optional<int64_t>("softmax_precision"),
                          Optional<GraphPtr>("score_mod"),
                          Optional<GraphPtr>("prob_mod"),
                          {"captures", 0}},
           .expand = ExpandFlexAttention}};
}

}  // namespace memfit
