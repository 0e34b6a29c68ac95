// Calls and sequences. Binding inlines them, so a bound graph has neither. Branches and loops are
// in flow/.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

// Takes from the end of `inputs` as many as the attribute `count` says.
std::span<const ValueId> TakeLast(std::span<const ValueId>& inputs, const Node& node,
                                  std::string_view count) {
  const auto last = inputs.last(std::clamp<int64_t>(node.attributes.Int(count), 0, inputs.size()));
  inputs = inputs.first(inputs.size() - last.size());
  return last;
}

// The last inputs are not passed to the body. They are the results of its first calls of
// Builder::Keep, and of its first reads of values that are not known (see Builder::Read).
absl::StatusOr<Values> ExpandCall(Builder& builder, const Node& node) {
  std::span<const ValueId> inputs = node.inputs;
  builder.SupplyShapeInputs(TakeLast(inputs, node, kShapeInputCount));
  builder.SupplyKept(TakeLast(inputs, node, kKeptCount));
  return builder.Inline(*node.attributes.Get<GraphPtr>("body"), inputs);
}

// The `position` attribute as an index below `end`, or the last one if there is none.
absl::StatusOr<int64_t> Position(const Node& node, int64_t size, int64_t end) {
  const int64_t given = node.attributes.Has("position") ? node.attributes.Int("position") : end - 1;
  if (given < -size || given >= end)
    return Invalid("a sequence of ", size, " has no position ", given);
  return given < 0 ? given + size : given;
}

absl::StatusOr<Values> ExpandAt(Builder& builder, const Node& node) {
  const Values& items = builder.Items(node.inputs[0]);
  MEMFIT_ASSIGN_OR_RETURN(const int64_t position, Position(node, items.size(), items.size()));
  return Values{items[position]};
}

absl::StatusOr<Values> ExpandInsert(Builder& builder, const Node& node) {
  Values items = builder.Items(node.inputs[0]);
  MEMFIT_ASSIGN_OR_RETURN(const int64_t position, Position(node, items.size(), items.size() + 1));
  items.insert(items.begin() + position, node.inputs[1]);
  return Values{builder.AddSequence(std::move(items))};
}

absl::StatusOr<Values> ExpandErase(Builder& builder, const Node& node) {
  Values items = builder.Items(node.inputs[0]);
  MEMFIT_ASSIGN_OR_RETURN(const int64_t position, Position(node, items.size(), items.size()));
  items.erase(items.begin() + position);
  return Values{builder.AddSequence(std::move(items))};
}

absl::StatusOr<Values> ExpandConstruct(Builder& builder, const Node& node) {
  return Values{builder.AddSequence(node.inputs)};
}

absl::StatusOr<Values> ExpandLength(Builder& builder, const Node& node) {
  return Values{builder.Scalar(DType::kInt64, builder.Items(node.inputs[0]).size())};
}

absl::StatusOr<Values> ExpandConcat(Builder& builder, const Node& node) {
  return Values{ConcatItems(builder, builder.Items(node.inputs[0]), node.attributes.Int("axis"),
                            node.attributes.Int("new_axis") != 0)};
}

// A scalar `split` is the length of every part but the last, and a vector has each part's.
absl::StatusOr<Values> ExpandSplit(Builder& builder, const Node& node) {
  Attributes attributes = node.attributes;
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, input.rank()));
  Ints parts = {1};
  if (node.inputs[1]) {
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, builder.Read(node.inputs[1]));
    const std::vector<int64_t> lengths = literal.As<int64_t>();
    parts.assign(lengths.begin(), lengths.end());
  }
  if (builder.type(node.inputs[1]).rank() == 0) {
    const int64_t extent = input.shape[axis], length = parts[0];
    if (length < 1 || extent / length > kMaxNodes)
      return Invalid("an axis of ", extent, " cannot be cut into lengths of ", length);
    parts.assign(extent / length, length);
    if (extent % length != 0) parts.push_back(extent % length);
  }
  Values items;
  if (!parts.empty())
    items = builder.EmitMany("Split", {node.inputs[0]}, {{"axis", axis}, {"split", parts}},
                             parts.size());
  for (ValueId& item : items) {
    if (!node.inputs[1] && attributes.Int("keepdims") == 0)
      item = builder.Emit("Squeeze", {item}, {{"axes", Ints{axis}}});
  }
  return Values{builder.AddSequence(std::move(items))};
}

}  // namespace

std::vector<Op> ControlOps() {
  const InputSpec anything = {"values", Arity::kAny, kTensors | kSequences},
                  sequence = TypedInput("sequence", kSequences);
  const AttributeSpec position = Optional<int64_t>("position");
  return {
      {.name = "Call",
       .inputs = {anything},
       .attributes = {Required<GraphPtr>("body"), {kKeptCount, 0}, {kShapeInputCount, 0}},
       .max_outputs = kAnyCount,
       .expand = ExpandCall,
       .in_onnx = false},
      {.name = "SequenceEmpty",
       .attributes = {Optional<int64_t>("dtype")},
       .expand = ExpandConstruct},
      {.name = "SequenceConstruct", .inputs = {{"items", Arity::kMany}}, .expand = ExpandConstruct},
      {.name = "SequenceLength", .inputs = {sequence}, .expand = ExpandLength},
      {.name = "SequenceAt",
       .inputs = {sequence, {"position"}},
       .attributes = {position},
       .expand = ExpandAt},
      {.name = "SequenceInsert",
       .inputs = {sequence, {"item"}, OptionalInput("position")},
       .attributes = {position},
       .expand = ExpandInsert},
      {.name = "SequenceErase",
       .inputs = {sequence, OptionalInput("position")},
       .attributes = {position},
       .expand = ExpandErase},
      {.name = "SplitToSequence",
       .inputs = {{"X"}, OptionalInput("split", kIndices)},
       .attributes = {{"axis", 0}, {"keepdims", 1}},
       .expand = ExpandSplit},
      {.name = "ConcatFromSequence",
       .inputs = {sequence},
       .attributes = {Required<int64_t>("axis"), {"new_axis", 0}},
       .expand = ExpandConcat},
  };
}

}  // namespace memfit
