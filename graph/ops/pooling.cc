// Pools over a sliding window, or over all of an image.
#include <cmath>

#include "absl/functional/function_ref.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/window.h"
#include "memfit/graph/rewrites/pooling_patterns.h"

namespace memfit {
namespace {

absl::StatusOr<Types> InferPool(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape spatial, SlideWindow(in[0], in.attributes));
  const Shape shape = ConcatShapes({Part(in[0].shape, 0, 2), spatial});
  return Types{{in[0].dtype, shape}, {DType::kInt64, shape}};
}

absl::StatusOr<Values> ExpandGlobalPool(Builder& builder, const Node& node,
                                        std::string_view reduction) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 3));
  return Values{builder.Emit(reduction, node.inputs, {{"axes", AxisRange(2, input.rank())}})};
}

// Emits the p-norms of groups of the node's input. `sum` emits the sum of each group.
absl::StatusOr<Values> ExpandNorms(Builder& builder, const Node& node,
                                   absl::FunctionRef<ValueId(ValueId)> sum) {
  const double p = node.attributes.Float("p");
  if (!std::isfinite(p) || p <= 0) return Invalid("'p' is ", p, ", but must be positive");
  const ValueId x = node.inputs[0];
  if (p == 2) return Values{builder.Emit("Sqrt", {sum(builder.Emit("Mul", {x, x}))})};
  const auto raise = [&](ValueId base, double power) {
    if (power == 1) return base;
    return builder.Emit("Pow", {base, builder.Scalar(builder.type(x).dtype, power)});
  };
  return Values{raise(sum(raise(builder.Emit("Abs", {x}), p)), 1 / p)};
}

// A window's sum is its mean, with the padding counted, times its size.
absl::StatusOr<Values> ExpandLpPool(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  Attributes window = node.attributes;
  MEMFIT_RETURN_IF_ERROR(FoldCeilModeIntoPads(input, window));
  window.Erase("p");
  window.Set("count_include_pad", 1);
  double taps = 1;
  for (const int64_t extent : window.List("kernel_shape")) taps *= extent;
  return ExpandNorms(builder, node, [&](ValueId powers) {
    return builder.Emit(
        "Mul", {builder.Emit("AveragePool", {powers}, window), builder.Scalar(input.dtype, taps)});
  });
}

absl::StatusOr<Values> ExpandGlobalLpPool(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 3));
  return ExpandNorms(builder, node, [&](ValueId powers) {
    return builder.Emit("ReduceSum", {powers}, {{"axes", AxisRange(2, input.rank())}});
  });
}

}  // namespace

std::vector<Op> PoolingOps() {
  return {
      {.name = "MaxPool",
       .types = kFloats | SetOf(DType::kInt8, DType::kUint8),
       .inputs = {{"X"}},
       .attributes = WindowAttributes(
           {Required<Ints>("kernel_shape"), {"ceil_mode", 0}, {"storage_order", 0}}),
       .max_outputs = 2,
       .infer = InferPool,
       .footprints = FootprintsOfWindow,
       .narrow = NarrowWindow},
      {.name = "AveragePool",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes = WindowAttributes(
           {Required<Ints>("kernel_shape"), {"ceil_mode", 0}, {"count_include_pad", 0}}),
       .infer = InferPool,
       .recognize = RecognizePartlyCountedPadding,
       .footprints = FootprintsOfWindow,
       .narrow = NarrowWindow},
      {.name = "LpPool",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes =
           WindowAttributes({Required<Ints>("kernel_shape"), {"ceil_mode", 0}, {"p", 2.0f}}),
       .expand = ExpandLpPool},
      {.name = "GlobalLpPool",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes = {{"p", 2.0f}},
       .expand = ExpandGlobalLpPool},
      {.name = "GlobalAveragePool",
       .types = kFloats,
       .inputs = {{"X"}},
       .expand = [](Builder& builder,
                    const Node& node) { return ExpandGlobalPool(builder, node, "ReduceMean"); }},
      {.name = "GlobalMaxPool",
       .types = kFloats,
       .inputs = {{"X"}},
       .expand = [](Builder& builder,
                    const Node& node) { return ExpandGlobalPool(builder, node, "ReduceMax"); }},
  };
}

}  // namespace memfit
