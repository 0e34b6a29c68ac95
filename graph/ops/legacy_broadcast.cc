#include "memfit/graph/ops/legacy_broadcast.h"

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int kFirstNumPyOpset = 7;

void AlignSecondInput(int64_t axis, Node& node, Graph& graph) {
  if (node.inputs.size() != 2 || !node.inputs[1]) return;  // CheckSignature reports it.
  const ValueId aligned = graph.values.Add({.name = graph.values[node.inputs[1]].name});
  graph.nodes.Add({node.name,
                   FindOp("AlignAxes"),
                   {{"axis", axis}},
                   {node.inputs[1], node.inputs[0]},
                   {aligned}});
  node.inputs[1] = aligned;
}

absl::StatusOr<Values> ExpandAlignAxes(Builder& builder, const Node& node) {
  const Shape shape = builder.type(node.inputs[0]).shape;
  if (ElementCount(shape) == 1) return Values{node.inputs[0]};
  const int rank = builder.type(node.inputs[1]).rank();
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, rank));
  const Shape ones(std::max<int64_t>(rank - axis - std::ssize(shape), 0), 1);
  return Values{builder.Reshape(node.inputs[0], ConcatShapes({shape, ones}))};
}

}  // namespace

absl::Status UpgradeBroadcast(const OnnxOrigin& origin, Node& node, Graph& graph) {
  const auto* axis = std::get_if<int64_t>(node.attributes.Find("axis"));
  if (axis != nullptr && origin.opset < kFirstNumPyOpset) {
    AlignSecondInput(*axis, node, graph);
    node.attributes.Erase("axis");
  }
  node.attributes.Erase("broadcast");
  return absl::OkStatus();
}

absl::Status UpgradeSlope(const OnnxOrigin& origin, Node& node, Graph& graph) {
  if (origin.opset < kFirstNumPyOpset) AlignSecondInput(1, node, graph);
  return absl::OkStatus();
}

Op AlignAxesOp() {
  return {.name = "AlignAxes",
          .inputs = {{"X"}, TypedInput("like", kTensors)},
          .attributes = {Required<int64_t>("axis")},
          .expand = ExpandAlignAxes,
          .in_onnx = false};
}

}  // namespace memfit
