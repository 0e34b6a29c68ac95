#include "memfit/graph/rewrites/movement_patterns.h"

#include <algorithm>
#include <cstdlib>

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Returns the input position that a padded `position` copies, in the modes edge, wrap and reflect.
int64_t SourcePosition(std::string_view mode, int64_t position, int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
  if (mode == "wrap") return (position % extent + extent) % extent;
  return extent - 1 - std::abs(std::abs(position) % (2 * extent - 2) - (extent - 1));
}

}  // namespace

ValueId RecognizeReshape(Builder& builder, const Node& node) {
  const ValueId x = node.inputs.empty() ? ValueId() : node.inputs[0];
  if (node.op->name == "Transpose") {
    const Shape shape = builder.type(x).shape;
    Shape result;
    Ints moved;
    for (const int64_t axis : node.attributes.List("perm")) {
      if (result.emplace_back(shape[axis]) != 1) moved.push_back(axis);
    }
    return std::ranges::is_sorted(moved) ? builder.Reshape(x, result) : ValueId();
  }
  if (node.op->name != "Reshape") return {};
  const Shape shape = ReshapedTo(builder, node);
  if (shape == builder.type(x).shape) return x;
  const std::optional<Node> earlier = builder.SoleProducer(x, "Reshape");
  return earlier ? builder.Reshape(earlier->inputs[0], shape) : ValueId();
}

ValueId RecognizeSelection(Builder& builder, const Node& node) {
  if (node.op->name != "Gather" || !builder.IsKnown(node.inputs[1]) ||
      builder.IsKnown(node.inputs[0]) || builder.type(node.inputs[1]).rank() != 0) {
    return {};
  }
  const absl::StatusOr<Literal> literal = builder.Read(node.inputs[1]);
  if (!literal.ok()) return {};
  const int64_t axis = node.attributes.Int("axis");
  const int64_t extent = builder.type(node.inputs[0]).shape[axis];
  int64_t index = literal->As<int64_t>()[0];
  if (index < -extent || index >= extent) return {};  // The kernel reports it.
  if (index < 0) index += extent;
  const ValueId slice =
      builder.Emit("Slice", {node.inputs[0]},
                   {{"starts", Ints{index}}, {"ends", Ints{index + 1}}, {"axes", Ints{axis}}});
  return builder.Emit("Squeeze", {slice}, {{"axes", Ints{axis}}});
}

ValueId RecognizeRepeatingPad(Builder& builder, const Node& node) {
  if (node.op->name != "Pad" || node.attributes.String("mode") == "constant") return {};
  constexpr int64_t kMaxTableLength = 1 << 20;
  const Ints& pads = node.attributes.List("pads");
  const Shape shape = builder.type(node.inputs[0]).shape;
  const auto is_out_of_range = [](int64_t number) {
    return number < 0 || number > kMaxTableLength;
  };
  if (std::ranges::any_of(pads, is_out_of_range) || std::ranges::any_of(shape, is_out_of_range))
    return {};
  ValueId result = node.inputs[0];
  for (int64_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> indices(pads[axis] + shape[axis] + pads[shape.size() + axis]);
    if (indices.size() == shape[axis]) continue;
    for (int64_t i = 0; i < indices.size(); ++i)
      indices[i] = SourcePosition(node.attributes.String("mode"), i - pads[axis], shape[axis]);
    const ValueId table =
        builder.AddConstant(MakeInts({DType::kInt64, {std::ssize(indices)}}, indices));
    result = builder.Emit("Gather", {result, table}, {{"axis", axis}});
  }
  return result;
}

}  // namespace memfit
