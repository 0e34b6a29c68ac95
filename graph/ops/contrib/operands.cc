#include "memfit/graph/ops/contrib/operands.h"

#include <algorithm>

namespace memfit {

absl::Status RefuseFeatures(const Node& node, std::initializer_list<std::string_view> names) {
  const std::vector<InputSpec>& specs = node.op->inputs;
  for (const std::string_view name : names) {
    const auto input = std::ranges::find(specs, name, &InputSpec::name);
    const bool used = input != specs.end() ? static_cast<bool>(node.inputs[input - specs.begin()])
                                           : node.attributes.Int(name) != 0;
    if (used) return Invalid("'", name, "' is not supported");
  }
  return absl::OkStatus();
}

absl::Status CheckInputShape(const Builder& builder, const Node& node, int input,
                             const Shape& expected) {
  if (!node.inputs[input]) return absl::OkStatus();
  return CheckShape(node.op->inputs[input].name, builder.type(node.inputs[input]).shape, expected);
}

absl::StatusOr<ValueId> AddRowBias(Builder& builder, ValueId x, const Node& node, int input) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (!node.inputs[input]) return x;
  const TensorType type = builder.type(x);
  MEMFIT_RETURN_IF_ERROR(CheckRank(type, 1));
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, input, {type.shape.back()}));
  const ValueId sum = builder.Emit("Add", {x, builder.Cast(node.inputs[input], type.dtype)});
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return sum;
}

ValueId SliceRange(Builder& builder, ValueId value, int64_t axis, int64_t begin, int64_t end) {
  return builder.Emit("Slice", {value},
                      {{"starts", Ints{begin}}, {"ends", Ints{end}}, {"axes", Ints{axis}}});
}

Heads SplitQkv(Builder& builder, ValueId packed, const Ints& widths) {
  const Values parts = builder.EmitMany("Split", {packed}, {{"axis", -1}, {"split", widths}}, 3);
  return {parts[0], parts[1], parts[2]};
}

Scoring ScaledScoring(const Attributes& attributes) {
  Scoring scoring;
  if (attributes.Float("scale") != 0) scoring.scale = attributes.Float("scale");
  return scoring;
}

absl::Status CheckAttentionBias(const TensorType& bias, const Shape& scores) {
  if (bias.rank() != 4 || Part(bias.shape, 2, 4) != Part(scores, 2, 4))
    return CheckShape("attention_bias", bias.shape, scores);
  return CheckBroadcastsTo("attention_bias", bias.shape, scores);
}

}  // namespace memfit
