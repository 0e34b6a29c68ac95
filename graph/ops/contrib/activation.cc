// ONNX Runtime's Gelu family, and its other ops that add a bias before a simple function.
#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/families.h"

namespace memfit {
namespace {

absl::StatusOr<Values> ExpandGelu(Builder& builder, const Node& node) {
  return Values{builder.Emit("Gelu", node.inputs)};
}

absl::StatusOr<Values> ExpandQuickGelu(Builder& builder, const Node& node) {
  return Values{builder.Emit("Swish", node.inputs, node.attributes)};
}

absl::StatusOr<Values> ExpandBiasGelu(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId sum, AddRowBias(builder, node.inputs[0], node, 1));
  return Values{builder.Emit("Gelu", {sum})};
}

absl::StatusOr<Values> ExpandFastGelu(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId sum, AddRowBias(builder, node.inputs[0], node, 1));
  return Values{builder.Emit("Gelu", {sum}, {{"approximate", "tanh"}})};
}

// The first half of each row is gated by the Gelu of the second half.
absl::StatusOr<Values> ExpandBiasSplitGelu(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId sum, AddRowBias(builder, node.inputs[0], node, 1));
  const int64_t width = builder.type(sum).shape.back();
  if (width % 2 != 0) return Invalid("rows of ", width, " elements cannot be halved");
  const ValueId gate = builder.Emit("Gelu", {SliceRange(builder, sum, -1, width / 2, width)});
  return Values{builder.Emit("Mul", {SliceRange(builder, sum, -1, 0, width / 2), gate})};
}

absl::StatusOr<Values> ExpandBiasAdd(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId sum, AddRowBias(builder, node.inputs[0], node, 1));
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 2, builder.type(sum).shape));
  return Values{builder.Emit("Add", {sum, node.inputs[2]})};
}

// The axes from `axis` on make one row. The bias has fewer rows than the data. With
// `is_inner_broadcast` each of its rows serves consecutive rows of the data; otherwise they cycle.
absl::StatusOr<Values> ExpandBiasSoftmax(Builder& builder, const Node& node) {
  const TensorType data = builder.type(node.inputs[0]), bias = builder.type(node.inputs[1]);
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, data.rank()));
  if (data.elements() == 0) return Values{node.inputs[0]};
  const int64_t width = ElementCount(Part(data.shape, axis, data.rank()));
  if (bias.elements() == 0 || bias.elements() % width != 0 ||
      data.elements() % bias.elements() != 0) {
    return Invalid("the bias ", ToString(bias), " does not fit the data ", ToString(data));
  }
  const int64_t rows = bias.elements() / width, repeats = data.elements() / bias.elements();
  const bool inner = attributes.Int("is_inner_broadcast") != 0;
  const auto as_rows = [&](ValueId value, int64_t copies) {
    return builder.Reshape(value, inner ? Shape{rows, copies, width} : Shape{copies, rows, width});
  };
  const ValueId sum =
      builder.Emit("Add", {as_rows(node.inputs[0], repeats), as_rows(node.inputs[1], 1)});
  return Values{builder.Reshape(builder.Emit("Softmax", {sum}), data.shape)};
}

}  // namespace

std::vector<Op> ContribActivationOps() {
  return {
      {.name = "com.microsoft.Gelu", .types = kFloats, .inputs = {{"X"}}, .expand = ExpandGelu},
      {.name = "com.microsoft.QuickGelu",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes = {{"alpha", 1.702f}},
       .expand = ExpandQuickGelu},
      {.name = "com.microsoft.BiasGelu",
       .types = kFloats,
       .inputs = {{"A"}, {"B"}},
       .expand = ExpandBiasGelu},
      {.name = "com.microsoft.FastGelu",
       .types = kFloats,
       .inputs = {{"X"}, OptionalInput("bias")},
       .expand = ExpandFastGelu},
      {.name = "com.microsoft.BiasSplitGelu",
       .types = kFloats,
       .inputs = {{"X"}, {"bias"}},
       .expand = ExpandBiasSplitGelu},
      {.name = "com.microsoft.BiasAdd",
       .types = kFloats,
       .inputs = {{"X"}, {"bias"}, {"skip"}},
       .expand = ExpandBiasAdd},
      {.name = "com.microsoft.BiasSoftmax",
       .types = kFloats,
       .inputs = {{"data"}, {"bias"}},
       .attributes = {{"axis", 1}, Required<int64_t>("is_inner_broadcast")},
       .expand = ExpandBiasSoftmax},
  };
}

}  // namespace memfit
