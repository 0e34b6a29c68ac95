// Concat, Pad, Tile, DepthToSpace and SpaceToDepth: ops that copy their inputs' elements into a new
// arrangement.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/movement_patterns.h"

namespace memfit {
namespace {

absl::StatusOr<Types> InferConcat(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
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

// Before opset 4 the axis has a default.
absl::Status UpgradeConcat(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.opset < 4 && !node.attributes.Has("axis")) node.attributes.Set("axis", 1);
  return absl::OkStatus();
}

Footprints FootprintsOfConcat(const Cut& cut) {
  return cut.axis != cut.attributes.Int("axis") ? BroadcastFootprints(cut) : Footprints();
}

Footprints FootprintsOfPad(const Cut& cut) {
  const Ints& pads = cut.attributes.List("pads");
  const bool padded = pads[cut.axis] != 0 || pads[cut.output.rank() + cut.axis] != 0;
  return padded ? Footprints() : BroadcastFootprints(cut);
}

// Normalises `pads` to the padding before every axis, followed by the padding after every axis.
absl::StatusOr<Types> InferPad(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(in.attributes, "mode", {"constant", "reflect", "edge", "wrap"}));
  if (in.has(2) && in[2].elements() != 1) return Invalid("'constant_value' must be one number");
  const int rank = in[0].rank();
  if (!in.attributes.Has("axes")) in.attributes.Set("axes", AxisRange(0, rank));
  MEMFIT_ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(in.attributes, rank));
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
    if (kept < 0 && !repeats && extent + before + after >= 0) {  // The input is cropped away.
      pads[axes[i]] = -extent;
      pads[rank + axes[i]] = extent + before + after;
    } else if (kept < repeats) {
      return Invalid("axis ", axes[i], " of ", ToString(in[0]), " is too short for 'pads' ",
                     ToString(given));
    }
    extent += before + after;
  }
  in.attributes.Erase("axes");
  in.attributes.Set("pads", pads);
  return Types{result};
}

absl::Status UpgradePad(const OnnxOrigin& /*origin*/, Node& node, Graph& graph) {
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

// Expands DepthToSpace if `kToSpace`, and otherwise SpaceToDepth.
template <bool kToSpace>
absl::StatusOr<Values> ExpandBlocks(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 4, 4));
  const int64_t n = input.shape[0], c = input.shape[1], h = input.shape[2], w = input.shape[3];
  const int64_t side = node.attributes.Int("blocksize"), area = Times(side, side);
  if (side < 1 || (kToSpace ? c % area != 0 : h % side != 0 || w % side != 0)) {
    return Invalid(ToString(input), " does not divide into blocks of ", side);
  }
  const auto rearranged = [&](const Shape& split, const Ints& order, const Shape& merged) {
    return Values{
        builder.Reshape(builder.Transpose(builder.Reshape(node.inputs[0], split), order), merged)};
  };
  MEMFIT_RETURN_IF_ERROR(CheckChoice(node.attributes, "mode", {"DCR", "CRD"}));
  const bool depth_first = node.attributes.String("mode") == "DCR";
  if (!kToSpace) {
    return rearranged({n, c, h / side, side, w / side, side},
                      depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4},
                      {n, Times(c, area), h / side, w / side});
  }
  const Shape merged = {n, c / area, Times(h, side), Times(w, side)};
  if (depth_first) return rearranged({n, side, side, c / area, h, w}, {0, 3, 4, 1, 5, 2}, merged);
  return rearranged({n, c / area, side, side, h, w}, {0, 1, 4, 2, 5, 3}, merged);
}

}  // namespace

std::vector<Op> ConcatOps() {
  return {
      {.name = "Concat",
       .inputs = {{"inputs", Arity::kMany}},
       .attributes = {Required<int64_t>("axis")},
       .infer = InferConcat,
       .upgrade = UpgradeConcat,
       .footprints = FootprintsOfConcat},
      {.name = "Pad",
       .inputs = {{"X"}, {"pads"}, OptionalInput("constant_value"), OptionalInput("axes")},
       .attributes = {Optional<Ints>("pads"), Optional<Ints>("axes"), {"mode", "constant"}},
       .infer = InferPad,
       .recognize = RecognizeRepeatingPad,
       .upgrade = UpgradePad,
       .footprints = FootprintsOfPad},
      {.name = "DepthToSpace",
       .inputs = {{"X"}},
       .attributes = {Required<int64_t>("blocksize"), {"mode", "DCR"}},
       .expand = ExpandBlocks<true>},
      {.name = "SpaceToDepth",
       .inputs = {{"X"}},
       .attributes = {Required<int64_t>("blocksize"), {"mode", "DCR"}},
       .expand = ExpandBlocks<false>},
      {.name = "Tile",
       .inputs = {{"X"}, {"repeats"}},
       .attributes = {Optional<Ints>("repeats")},
       .expand = ExpandTile},
  };
}

}  // namespace memfit
