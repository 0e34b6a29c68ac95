#include "memfit/graph/specialize/float16.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "memfit/graph/specialize/builder.h"

namespace memfit {
namespace {

// How many views a Cast is moved ahead of. No pattern looks through more.
constexpr int kMaxViews = 4;

// Whether the node only moves or selects elements. An op that accepts bools does no arithmetic,
// unless it is a scatter with a reduction.
bool OnlyMoves(const Node& node) {
  const bool reduces =
      node.attributes.Has("reduction") && node.attributes.String("reduction") != "none";
  return node.op->types == kTensors && !reduces;
}

bool TakesIndices(const Op& op) {
  return std::ranges::count(op.inputs, kIndices, &InputSpec::types) > 0;
}

}  // namespace

bool Float16Widener::CanWiden(const Node& node, size_t input) const {
  return IsHalf(builder_.type(node.inputs[input]).dtype) && !node.op->InputAt(input).stored;
}

bool Float16Widener::ShouldWiden(const Node& node, bool expands) const {
  const Op& op = *node.op;
  const auto can_widen = [&](size_t input) { return CanWiden(node, input); };
  if (&op == &OpaqueOp() ||
      std::ranges::none_of(std::views::iota(size_t{0}, node.inputs.size()), can_widen)) {
    return false;
  }
  // The nodes of such an expansion are widened one by one, so that a table that it gathers from
  // stays as it is.
  if (expands && partial_.current.in_float32 && TakesIndices(op)) return false;
  // Without `infer`, only the simplest ops have a known result type.
  if (op.infer == nullptr) return op.types == kFloats && op.max_outputs == 1 && can_widen(0);
  // The nodes of an expansion must not round, or overflow, where the op as a whole would not.
  if (expands && op.view == nullptr) return true;
  const auto is_unrounded = [&](ValueId input) { return input && partial_.info[input].unrounded; };
  return partial_.current.in_float32 &&
         (!OnlyMoves(node) || (options_.widens && options_.widens(op)) ||
          std::ranges::any_of(node.inputs, is_unrounded));
}

Values Float16Widener::Widen(const Node& node, const Types& types) {
  // A cast to the type that its input already has asks for no rounding.
  if (node.attributes.Has("to") && !types.empty() && types[0] == builder_.type(node.inputs[0]))
    return node.inputs;
  Values inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!CanWiden(node, i)) continue;
    inputs[i] = partial_.current.in_float32 ? WidenValue(inputs[i], kMaxViews)
                                            : builder_.Cast(inputs[i], DType::kFloat32);
  }
  Values results =
      builder_.EmitMany(node.op->name, std::move(inputs), node.attributes, node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const DType wanted = types.empty() ? builder_.type(node.inputs[0]).dtype : types[i].dtype;
    if (IsHalf(wanted) && builder_.type(results[i]).dtype != wanted)
      results[i] = builder_.Narrow(results[i], wanted);
  }
  return results;
}

// Returns the float32 form of `value`. All readers share it, so that patterns can tell that they
// read the same tensor. The Cast is moved ahead of up to `views` views that drop no elements, so
// that a broadcast stays a view.
ValueId Float16Widener::WidenValue(ValueId value, int views) {
  if (partial_.info[value].unrounded) return partial_.info[value].unrounded;
  if (partial_.info[value].widened) return partial_.info[value].widened;
  const NodeId producer = partial_.info[value].producer;
  const Node node = producer ? partial_.graph.nodes[producer] : Node();
  const bool commutes = views > 0 && producer && node.op->view != nullptr && node.op != &CopyOp() &&
                        node.outputs.size() == 1 &&
                        builder_.type(value).elements() >= builder_.type(node.inputs[0]).elements();
  const ValueId wide =
      commutes
          ? builder_.Emit(node.op->name, {WidenValue(node.inputs[0], views - 1)}, node.attributes)
          : builder_.Cast(value, DType::kFloat32);
  return partial_.info[value].widened = wide;
}

const Op& NarrowOp() {
  static const Op* const kOp =
      new Op{.name = "Narrow",
             .inputs = {{"X"}},
             .attributes = {{"to", static_cast<int64_t>(DType::kFloat16)}},
             .expand = [](Builder& builder, const Node& node) -> absl::StatusOr<Values> {
               const auto half = static_cast<DType>(node.attributes.Int("to"));
               return Values{builder.Narrow(node.inputs[0], half)};
             }};
  return *kOp;
}

}  // namespace memfit
