// Pools over a sliding window, or over all of an image.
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
