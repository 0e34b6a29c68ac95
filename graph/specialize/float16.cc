#include "memfit/graph/specialize/float16.h"

#include <algorithm>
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

bool Float16Widener::ShouldWiden(const Node& node, bool expands) const {
  const Op& op = *node.op;
  const auto is_float16 = [&](ValueId input) {
    return input && partial_.graph.values[input].type.dtype == DType::kFloat16;
  };
  if (std::ranges::none_of(node.inputs, is_float16) || &op == &OpaqueOp()) return false;
  // Without `infer`, only the simplest ops have a known result type. For the others, the nodes of
  // the expansion are widened one by one, which also avoids widening a table that the op gathers
  // from.
  if (op.infer == nullptr) {
    return op.types == kFloats && op.max_outputs == 1 && is_float16(node.inputs[0]) &&
           !(partial_.current.in_float32 && TakesIndices(op));
  }
  // The nodes of an expansion must not round, or overflow, where the op as a whole would not.
  if (expands && op.view == nullptr) return true;
  const auto is_unrounded = [&](ValueId input) { return input && partial_.info[input].unrounded; };
  return partial_.current.in_float32 &&
         (!OnlyMoves(node) || (options_.widens && options_.widens(op)) ||
          std::ranges::any_of(node.inputs, is_unrounded));
}

Values Float16Widener::Widen(const Node& node, const Types& types) {
  Values inputs = node.inputs;
  for (ValueId& input : inputs) {
    if (builder_.type(input).dtype != DType::kFloat16) continue;
    input = partial_.current.in_float32 ? WidenValue(input, kMaxViews)
                                        : builder_.Cast(input, DType::kFloat32);
  }
  Values results =
      builder_.EmitMany(node.op->name, std::move(inputs), node.attributes, node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const bool float16 = types.empty() || types[i].dtype == DType::kFloat16;
    if (float16 && builder_.type(results[i]).dtype != DType::kFloat16)
      results[i] = builder_.Narrow(results[i]);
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
             .expand = [](Builder& builder, const Node& node) -> absl::StatusOr<Values> {
               return Values{builder.Narrow(node.inputs[0])};
             }};
  return *kOp;
}

}  // namespace memfit
