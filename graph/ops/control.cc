// Calls, branches, loops and sequences. Binding inlines and unrolls them, so a bound graph has only
// tensor ops.
//
// A subgraph sees only its inputs, so the outer values that it captures are the node's last inputs.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

Values From(const Values& values, size_t first) {
  return Values(values.begin() + std::min(first, values.size()), values.end());
}

// The last kShapeInputCount inputs are not passed to the body. They are the results of its first
// reads of values that are not known (see Builder::Read).
absl::StatusOr<Values> ExpandCall(Builder& builder, const Node& node) {
  const int64_t own =
      std::ssize(node.inputs) -
      std::clamp<int64_t>(node.attributes.Int(kShapeInputCount), 0, node.inputs.size());
  builder.SupplyShapeInputs(std::span(node.inputs).subspan(own));
  return builder.Inline(*node.attributes.Get<GraphPtr>("body"), std::span(node.inputs).first(own));
}

absl::StatusOr<Values> ExpandIf(Builder& builder, const Node& node) {
  const std::string_view branch = node.attributes.Int("cond") != 0 ? "then_branch" : "else_branch";
  return At(builder.Inline(*node.attributes.Get<GraphPtr>(branch), From(node.inputs, 1)), branch);
}

ValueId ConcatItems(Builder& builder, Values items, int64_t axis, bool new_axis) {
  for (ValueId& item : items) {
    if (new_axis) item = builder.Emit("Unsqueeze", {item}, {{"axes", Ints{axis}}});
  }
  return builder.Emit("Concat", std::move(items), {{"axis", axis}});
}

absl::StatusOr<bool> ReadLoopCondition(Builder& builder, ValueId condition) {
  if (!builder.IsKnown(condition) || builder.type(condition).elements() != 1) {
    return absl::UnimplementedError("a Loop whose end depends on the data is not supported");
  }
  MEMFIT_ASSIGN_OR_RETURN(const Literal literal, builder.Read(condition));
  return literal.As<int64_t>()[0] != 0;
}

// Makes the constant for the body's iteration number or condition, in the rank that the body
// declares for that input.
ValueId BodyInput(Builder& builder, const Graph& body, int input, DType dtype, int64_t number) {
  const std::optional<DeclaredType>& declared = body.values[body.inputs[input]].declared;
  return builder.AddConstant(
      MakeInts({dtype, Shape(declared ? declared->shape.size() : 0, 1)}, {&number, 1}));
}

// The body maps (iteration, condition, carried..., captured...) to (condition, carried...,
// scanned...).
absl::StatusOr<Values> ExpandLoop(Builder& builder, const Node& node) {
  const Graph& body = *node.attributes.Get<GraphPtr>("body");
  const bool counted = node.attributes.Has("M"), conditional = node.attributes.Has("cond");
  const int64_t captures = node.attributes.Int("captures"),
                carried = std::ssize(node.inputs) - 2 - std::max<int64_t>(captures, 0);
  if (!counted && !conditional)
    return Invalid("it has neither a trip count nor a condition, so it never ends");
  if (carried < 0 || body.inputs.size() < 2 || std::ssize(body.outputs) < 1 + carried)
    return Invalid("its body does not fit its inputs");
  const int64_t trips = counted ? node.attributes.Int("M") : kHuge;
  if (!conditional && trips > kMaxNodes) return Invalid(trips, " trips are too many to unroll");

  Values state = node.inputs;
  state[1] = BodyInput(builder, body, 1, DType::kBool, 1);
  std::vector<Values> scans(body.outputs.size() - 1 - carried);
  bool running = trips > 0 && (!conditional || node.attributes.Int("cond") != 0);
  // Even a loop that never runs is bound once, to get the types of its empty scan outputs.
  const bool runs = running;
  for (int64_t trip = 0; running || (trip == 0 && !scans.empty()); ++trip) {
    state[0] = BodyInput(builder, body, 0, DType::kInt64, trip);
    MEMFIT_ASSIGN_OR_RETURN(const Values results, At(builder.Inline(body, state), "trip ", trip));
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[1 + carried + i]);
    if (!runs) break;
    std::copy_n(results.begin() + 1, carried, state.begin() + 2);
    running = trip + 1 < trips;
    if (running) {
      MEMFIT_ASSIGN_OR_RETURN(running, ReadLoopCondition(builder, results[0]));
    }
  }
  Values outputs(state.begin() + 2, state.begin() + 2 + carried);
  for (Values& scan : scans) {
    const ValueId stacked = ConcatItems(builder, std::move(scan), 0, true);
    outputs.push_back(
        runs ? stacked
             : builder.Emit("Slice", {stacked}, {{"starts", Ints{0}}, {"ends", Ints{0}}}));
  }
  return outputs;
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
  const AttributeSpec position = Optional<int64_t>("position"), captures = {"captures", 0};
  return {
      {.name = "Call",
       .inputs = {anything},
       .attributes = {Required<GraphPtr>("body"), {kShapeInputCount, 0}},
       .max_outputs = kAnyCount,
       .expand = ExpandCall,
       .in_onnx = false},
      {.name = "If",
       .inputs = {{"cond"}, anything},
       .attributes = {Optional<int64_t>("cond"), Required<GraphPtr>("then_branch"),
                      Required<GraphPtr>("else_branch"), captures},
       .max_outputs = kAnyCount,
       .expand = ExpandIf},
      {.name = "Loop",
       .inputs = {OptionalInput("M"), OptionalInput("cond"), anything},
       .attributes = {Optional<int64_t>("M"), Optional<int64_t>("cond"), Required<GraphPtr>("body"),
                      captures},
       .max_outputs = kAnyCount,
       .expand = ExpandLoop},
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
