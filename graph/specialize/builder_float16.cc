// The part of Builder that computes float16 nodes in float32.
//
// Every value keeps the type that the source graph gives it, so inference, declared types and
// control flow all see float16. A float16 result is a Cast of a float32 value, and later nodes read
// that float32 value in its place. The Cast is then pruned, unless the graph returns the result or
// an opaque node reads it.
#include <algorithm>

#include "memfit/graph/specialize/builder.h"

namespace memfit {
namespace {

// How many views a Cast is moved ahead of. No pattern looks through more.
constexpr int kMaxViews = 4;

// An op that takes bools does no arithmetic, unless it is a scatter with a reduction.
bool OnlyMoves(const Node& node) {
  const bool reduces =
      node.attributes.Has("reduction") && node.attributes.String("reduction") != "none";
  return node.op->types == kTensors && !reduces;
}

bool TakesIndices(const Op& op) {
  return std::ranges::count(op.inputs, kIndices, &InputSpec::types) > 0;
}

}  // namespace

bool Builder::ShouldWiden(const Node& node, bool expands) const {
  const Op& op = *node.op;
  const auto is_float16 = [&](ValueId input) {
    return input && graph_.values[input].type.dtype == DType::kFloat16;
  };
  if (std::ranges::none_of(node.inputs, is_float16) || &op == &OpaqueOp()) return false;
  // Without inference, only the simplest ops have a known result type. The parts of the others are
  // widened one by one, which also leaves alone a table that the op gathers from.
  if (op.infer == nullptr) {
    return op.types == kFloats && op.max_outputs == 1 && is_float16(node.inputs[0]) &&
           !(in_float32_ && TakesIndices(op));
  }
  // The parts of an expansion must not round, or overflow, where the op as a whole would not.
  if (expands && op.view == nullptr) return true;
  const auto is_unrounded = [&](ValueId input) { return input && facts_[input].unrounded; };
  return in_float32_ && (!OnlyMoves(node) || (options_.widens && options_.widens(op)) ||
                         std::ranges::any_of(node.inputs, is_unrounded));
}

// The same node in float32. A Cast to float16 stays one, and so it rounds.
Values Builder::Widen(const Node& node, const Types& types) {
  Values inputs = node.inputs;
  for (ValueId& input : inputs) {
    if (type(input).dtype != DType::kFloat16) continue;
    widens_constants_ |= in_float32_ && IsKnown(input);
    input = in_float32_ ? Widened(input, kMaxViews) : Cast(input, DType::kFloat32);
  }
  Values results = EmitMany(node.op->name, std::move(inputs), node.attributes, node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const bool float16 = types.empty() || types[i].dtype == DType::kFloat16;
    if (float16 && type(results[i]).dtype != DType::kFloat16) results[i] = Narrowed(results[i]);
  }
  return results;
}

// All readers share one float32 value, so that patterns can tell that they read the same tensor.
// The Cast goes ahead of views that drop no elements, so that a broadcast stays a view.
ValueId Builder::Widened(ValueId value, int views) {
  if (facts_[value].unrounded) return facts_[value].unrounded;
  if (facts_[value].widened) return facts_[value].widened;
  const NodeId producer = facts_[value].producer;
  const Node node = producer ? graph_.nodes[producer] : Node();
  const bool commutes = views > 0 && producer && node.op->view != nullptr && node.op != &CopyOp() &&
                        node.outputs.size() == 1 &&
                        type(value).elements() >= type(node.inputs[0]).elements();
  const ValueId wide =
      commutes ? Emit(node.op->name, {Widened(node.inputs[0], views - 1)}, node.attributes)
               : Cast(value, DType::kFloat32);
  return facts_[value].widened = wide;
}

// This Cast is never shared with an equal one of the source graph, whose rounding must be kept.
ValueId Builder::Narrowed(ValueId wide) {
  if (!emit_status_.ok()) return {};
  const Attributes to = {{"to", static_cast<int64_t>(DType::kFloat16)}};
  const absl::StatusOr<Values> cast =
      AddNode({node_name_, FindOp("Cast"), to, {wide}, Values(1)}, {});
  emit_status_.Update(cast.status());
  if (!cast.ok()) return {};
  if (in_float32_) facts_[cast->front()].unrounded = wide;
  return cast->front();
}

// A remainder is fed the float32 value, and begins with a node that gives it its type back.
ValueId Builder::HandOver(ValueId value) {
  if (!facts_[value].unrounded) return value;
  static const Op* const kNarrow =
      new Op{.name = "Narrow",
             .inputs = {{"X"}},
             .expand = [](Builder& builder, const Node& node) -> absl::StatusOr<Values> {
               return Values{builder.Narrowed(node.inputs[0])};
             }};
  const ValueId narrow = AddValue({.name = graph_.values[value].name}, {.deferred = true});
  deferred_.push_back(
      {.node = {.op = kNarrow, .inputs = {facts_[value].unrounded}, .outputs = {narrow}},
       .unlisted = true});
  return narrow;
}

}  // namespace memfit
