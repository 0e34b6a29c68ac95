#include "memfit/graph/specialize/deferrer.h"

#include <utility>

#include "memfit/graph/specialize/float16.h"

namespace memfit {

void Deferrer::Defer(const Graph& source, Node node, Values shape_inputs, Values kept,
                     ValueMap& map) {
  for (ValueId& input : node.inputs) {
    if (input) input = map[input];
    if (input)
      input = partial_.info[input].items ? PassSequence(input, node.name) : PassTensor(input);
  }
  for (ValueId& output : node.outputs) {
    if (output) output = map[output] = partial_.AddValue(source.values[output], {.deferred = true});
  }
  nodes_.push_back({std::move(node), std::move(shape_inputs), std::move(kept)});
}

std::optional<DeferredGraph> Deferrer::Finish() && {
  IdVector<ValueId, bool> known;
  for (const ValueInfo& info : partial_.info) known.Add(info.known);
  return SplitOffDeferredGraph(partial_.graph, std::move(nodes_), known);
}

// Returns the value that a deferred node reads for `value`. A float16 value that was computed in
// float32 is passed unrounded, and a node at the start of the deferred graph restores its type.
ValueId Deferrer::PassTensor(ValueId value) {
  const ValueId wide = partial_.info[value].unrounded;
  if (!wide) return value;
  const ValueId narrow = AddDeferredValueLike(value);
  const Attributes to = {{"to", static_cast<int64_t>(partial_.graph.values[value].type.dtype)}};
  nodes_.push_back(
      {.node = {.op = &NarrowOp(), .attributes = to, .inputs = {wide}, .outputs = {narrow}},
       .unlisted = true});
  return narrow;
}

// Only tensors can be passed between the graphs, so the deferred one builds the sequence again.
ValueId Deferrer::PassSequence(ValueId sequence, const std::string& node_name) {
  Values items = *partial_.info[sequence].items;
  for (ValueId& item : items) item = PassTensor(item);
  const ValueId rebuilt = AddDeferredValueLike(sequence);
  const Op* op = FindOp(items.empty() ? "SequenceEmpty" : "SequenceConstruct");
  nodes_.push_back({{node_name, op, {}, std::move(items), {rebuilt}}});
  return rebuilt;
}

ValueId Deferrer::AddDeferredValueLike(ValueId value) {
  return partial_.AddValue({.name = partial_.graph.values[value].name}, {.deferred = true});
}

}  // namespace memfit
