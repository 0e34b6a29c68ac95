// Ops that copy their inputs into a larger tensor.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

absl::StatusOr<Types> InferConcat(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, SettleAxis(in.attributes, in[0].rank()));
  TensorType result = in[0];
  for (size_t i = 1; i < in.inputs.size(); ++i) {
    Shape expected = in[0].shape;
    if (in[i].rank() == result.rank()) expected[axis] = in[i].shape[axis];
    if (in[i].shape != expected) {
      return Invalid("input ", i, " is ", ToString(in[i]), " and input 0 is ", ToString(in[0]),
                     ", but they may differ only on axis ", axis);
    }
    result.shape[axis] = std::min(result.shape[axis] + expected[axis], kHuge);
  }
  return Types{result};
}

// Leaves `pads` with a beginning for every axis, then an end for every axis.
absl::StatusOr<Types> InferPad(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(in.attributes, "mode", {"constant", "reflect", "edge", "wrap"}));
  if (in.has(2) && in[2].elements() != 1) return Invalid("'constant_value' must be one number");
  const int rank = in[0].rank();
  if (!in.attributes.Has("axes")) in.attributes.Set("axes", AxisRange(0, rank));
  MEMFIT_ASSIGN_OR_RETURN(const Ints axes, SettleAxes(in.attributes, rank));
  const Ints given = in.attributes.List("pads");
  if (given.size() != 2 * axes.size()) {
    return Invalid("'pads' has ", given.size(), " numbers, but needs ", 2 * axes.size());
  }
  Ints pads(2 * rank, 0);
  TensorType result = in[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t before = pads[axes[i]] = std::clamp(given[i], -kHuge, kHuge);
    const int64_t after = pads[rank + axes[i]] = std::clamp(given[axes.size() + i], -kHuge, kHuge);
    int64_t& extent = result.shape[axes[i]];
    const int64_t kept = extent + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    const bool repeats = in.attributes.String("mode") != "constant" && (before > 0 || after > 0);
    if (kept < repeats) {
      return Invalid("axis ", axes[i], " of ", ToString(in[0]), " is too short for 'pads' ",
                     ToString(given));
    }
    extent += before + after;
  }
  in.attributes.Erase("axes");
  in.attributes.Set("pads", pads);
  return Types{result};
}

absl::Status UpgradePad(int /*opset*/, Node& node, Graph& graph) {
  MoveToInput("value", 2, node, graph);
  return absl::OkStatus();
}

absl::StatusOr<Values> ExpandTile(Builder& builder, const Node& node) {
  const Ints& repeats = node.attributes.List("repeats");
  ValueId result = node.inputs[0];
  Shape shape = builder.type(result).shape;
  if (repeats.size() != shape.size()) {
    return Invalid("'repeats' is ", ToString(repeats), ", but the input's shape is ",
                   ToString(shape));
  }
  // Each repeated axis gets a broadcast axis before it, and the two are then merged.
  Shape split, broadcast;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] != 1) {
      split.push_back(1);
      broadcast.push_back(repeats[axis]);
    }
    split.push_back(shape[axis]);
    broadcast.push_back(shape[axis]);
    shape[axis] = Times(shape[axis], repeats[axis]);
  }
  result = builder.Emit("Expand", {builder.Reshape(result, split)}, {{"shape", broadcast}});
  return Values{builder.Reshape(result, shape)};
}

}  // namespace

std::vector<Op> JoiningOps() {
  return {
      {.name = "Concat",
       .inputs = {{"inputs", Arity::kMany}},
       .attributes = {Required<int64_t>("axis")},
       .infer = InferConcat},
      {.name = "Pad",
       .inputs = {{"X"}, {"pads"}, OptionalInput("constant_value"), OptionalInput("axes")},
       .attributes = {Optional<Ints>("pads"), Optional<Ints>("axes"), {"mode", "constant"}},
       .infer = InferPad,
       .upgrade = UpgradePad},
      {.name = "Tile",
       .inputs = {{"X"}, {"repeats"}},
       .attributes = {Optional<Ints>("repeats")},
       .expand = ExpandTile},
  };
}

}  // namespace memfit
