#include "memfit/graph/rewrites/pooling_patterns.h"

#include <algorithm>

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/window.h"

namespace memfit {

ValueId RecognizePartlyCountedPadding(Builder& builder, const Node& node) {
  if (node.op->name != "AveragePool" || node.attributes.Int("ceil_mode") == 0 ||
      node.attributes.Int("count_include_pad") == 0)
    return {};
  const Ints& pads = node.attributes.List("pads");
  if (std::ranges::max(pads) == 0) return {};
  const TensorType input = builder.type(node.inputs[0]);
  Attributes attributes = node.attributes;
  const Shape extents = SlideWindow(input, attributes).value();
  const Ints axes = AxisRange(2, input.rank());
  attributes.Erase("pads");
  const ValueId padded = builder.Emit("Pad", node.inputs, {{"pads", pads}, {"axes", axes}});
  return builder.Emit("Slice", {builder.Emit("AveragePool", {padded}, attributes)},
                      {{"starts", Ints(axes.size(), 0)}, {"ends", extents}, {"axes", axes}});
}

}  // namespace memfit
