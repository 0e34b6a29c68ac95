// Layers of language models: gated activations, a causal convolution that carries its state, and
// the product of a mixture of experts.
#include <utility>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/derived/emit.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {
namespace {

absl::StatusOr<Values> Gate(Builder& builder, const Node& node, std::string_view activation) {
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 1, builder.type(node.inputs[0]).shape));
  const ValueId gate = builder.Emit(activation, {node.inputs[0]}, node.attributes);
  return Values{builder.Emit("Mul", {gate, node.inputs[1]})};
}

Op Gated(std::string_view name, AttributeSpec attribute, decltype(Op::expand) expand) {
  return {.name = name,
          .types = kFloats,
          .inputs = {{"A"}, {"B"}},
          .attributes = {std::move(attribute)},
          .expand = expand};
}

absl::StatusOr<Types> InferCausalConv(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(in.attributes, "activation", {"none", "silu", "swish"}));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 3, 3));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], 3, 3));
  const int64_t channels = in[0].shape[1], taps = in[1].shape[2];
  const int64_t dilation = in.attributes.Int("dilation");
  if (taps < 1 || dilation < 1) return Invalid("the kernel's size and 'dilation' must be positive");
  const TensorType state{in[0].dtype, {in[0].shape[0], channels, Times(taps - 1, dilation)}};
  MEMFIT_RETURN_IF_ERROR(CheckShape("weight", in[1].shape, {channels, 1, taps}));
  if (in.has(2)) MEMFIT_RETURN_IF_ERROR(CheckShape("bias", in[2].shape, {channels}));
  if (in.has(3)) MEMFIT_RETURN_IF_ERROR(CheckShape("past_state", in[3].shape, state.shape));
  return Types{in[0], state};
}

absl::StatusOr<Values> ExpandCausalConv(Builder& builder, const Node& node) {
  const ValueId x = node.inputs[0], weight = node.inputs[1];
  const TensorType input = builder.type(x);
  const int64_t channels = input.shape[1], length = input.shape[2];
  const int64_t taps = builder.type(weight).shape[2];
  const int64_t dilation = taps > 1 ? node.attributes.Int("dilation") : 1;
  const int64_t history = Times(taps - 1, dilation);
  const ValueId past = node.inputs[3]
                           ? node.inputs[3]
                           : Zeros(builder, input.dtype, {input.shape[0], channels, history});
  if (input.elements() == 0) return Values{x, past};
  const ValueId all = builder.Emit("Concat", {past, x}, {{"axis", 2}});
  ValueId y = builder.Emit("Conv", {all, weight, node.inputs[2]},
                           {{"group", channels}, {"dilations", Ints{dilation}}});
  if (node.attributes.String("activation") != "none") y = builder.Emit("Swish", {y});
  return Values{y, SliceRange(builder, all, 2, length, length + history)};
}

absl::StatusOr<Types> InferGroupedMatMul(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2, 2));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], 3, 3));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[2], 2, 2));
  const bool transposed = in.attributes.Int("transB") != 0;
  const int64_t rows = in[2].shape[0], columns = in[1].shape[transposed ? 1 : 2];
  MEMFIT_RETURN_IF_ERROR(CheckShape("input", in[0].shape, {rows, in[1].shape[transposed ? 2 : 1]}));
  if (in.has(3)) MEMFIT_RETURN_IF_ERROR(CheckShape("bias", in[3].shape, {in[1].shape[0], columns}));
  return Types{{in[0].dtype, {rows, in[2].shape[1], columns}}};
}

// If there are fewer selections than groups, as in decoding, their matrices are gathered. Otherwise
// each row is multiplied by every group, and the results are gathered.
absl::StatusOr<Values> ExpandGroupedMatMul(Builder& builder, const Node& node) {
  const ValueId x = node.inputs[0], weights = node.inputs[1], chosen = node.inputs[2];
  const Shape input = builder.type(x).shape, stack = builder.type(weights).shape;
  const bool transposed = node.attributes.Int("transB") != 0;
  const int64_t rows = input[0], selections = builder.type(chosen).shape[1];
  ValueId y;
  if (rows * selections < stack[0]) {
    ValueId matrices = builder.Emit("Gather", {weights, chosen});
    if (transposed) matrices = builder.Transpose(matrices, {0, 1, 3, 2});
    y = builder.Emit("MatMul", {builder.Reshape(x, {rows, 1, 1, input[1]}), matrices});
    y = builder.Reshape(y, {rows, selections, stack[transposed ? 1 : 2]});
  } else {
    y = builder.Emit("MatMul", {x, transposed ? builder.Transpose(weights, {0, 2, 1}) : weights});
    y = builder.Emit(
        "GatherND",
        {builder.Transpose(y, {1, 0, 2}), builder.Reshape(chosen, {rows, selections, 1})},
        {{"batch_dims", 1}});
  }
  if (!node.inputs[3]) return Values{y};
  return Values{builder.Emit("Add", {y, builder.Emit("Gather", {node.inputs[3], chosen})})};
}

}  // namespace

std::vector<Op> LayerOps() {
  return {
      Gated("GeGLU", {"approximate", "none"},
            [](Builder& b, const Node& n) { return Gate(b, n, "Gelu"); }),
      Gated("SwiGLU", {"alpha", 1.0f},
            [](Builder& b, const Node& n) { return Gate(b, n, "Swish"); }),
      {.name = "CausalConvWithState",
       .types = kFloats,
       .inputs = {{"X"}, {"weight"}, OptionalInput("bias"), OptionalInput("past_state")},
       .attributes = {{"activation", "none"}, {"dilation", 1}},
       .max_outputs = 2,
       .infer = InferCausalConv,
       .expand = ExpandCausalConv},
      {.name = "GroupedMatMul",
       .types = kFloats,
       .inputs = {{"X"}, {"weights"}, TypedInput("group_indices", kIndices), OptionalInput("bias")},
       .attributes = {{"transB", 0}},
       .infer = InferGroupedMatMul,
       .expand = ExpandGroupedMatMul},
  };
}

}  // namespace memfit
