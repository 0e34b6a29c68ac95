#include "memfit/graph/specialize/deferred_graph.h"

#include <algorithm>
#include <map>

#include "memfit/graph/prune.h"

namespace memfit {
namespace {

// Wraps `node` in a Call, which supplies the values for the reads that failed before.
Node WrapInCall(const Node& node, const Values& kept, const Values& shape_inputs,
                const Graph& graph) {
  auto body = std::make_shared<Graph>();
  Node inner = node;
  for (ValueId& input : inner.inputs) {
    body->inputs.push_back(body->values.Add({.name = input ? graph.values[input].name : ""}));
    if (input) input = body->inputs.back();
  }
  for (ValueId& output : inner.outputs) {
    const std::string name = output ? graph.values[output].name : "";
    output = body->values.Add({.name = name});
    body->outputs.push_back({name, output});
  }
  body->nodes.Add(std::move(inner));
  Node call{node.name,
            FindOp("Call"),
            {{"body", std::move(body)},
             {std::string(kKeptCount), std::ssize(kept)},
             {std::string(kShapeInputCount), std::ssize(shape_inputs)}},
            node.inputs,
            node.outputs};
  call.inputs.insert(call.inputs.end(), kept.begin(), kept.end());
  call.inputs.insert(call.inputs.end(), shape_inputs.begin(), shape_inputs.end());
  return call;
}

void DropUnneeded(const Graph& graph, std::vector<DeferredNode>& deferred) {
  IdVector<ValueId, bool> needed(graph.values.size());
  for (const Output& output : graph.outputs) needed[output.value] = true;
  const auto is_needed = [&](const DeferredNode& each) {
    return std::ranges::any_of(each.node.outputs,
                               [&](ValueId output) -> bool { return output && needed[output]; });
  };
  for (const DeferredNode& each : deferred | std::views::reverse) {
    if (!is_needed(each)) continue;
    for (const ValueId input : each.node.inputs) {
      if (input) needed[input] = true;
    }
  }
  std::erase_if(deferred, std::not_fn(is_needed));
}

// Gives a slot to each value that leaves the main graph, and makes it an output there if need be.
class Slots {
 public:
  explicit Slots(Graph& main_graph) : main_graph_(main_graph) {}

  int OfOutput(const Output& output) {
    main_graph_.outputs.push_back(output);
    return slots_[output.value] = main_graph_.inputs.size() + main_graph_.outputs.size() - 1;
  }

  int Of(ValueId value) {
    const auto input = std::ranges::find(main_graph_.inputs, value);
    if (input != main_graph_.inputs.end()) return input - main_graph_.inputs.begin();
    return slots_.contains(value) ? slots_[value]
                                  : OfOutput({main_graph_.values[value].name, value});
  }

 private:
  Graph& main_graph_;
  std::map<ValueId, int> slots_;
};

}  // namespace

Graph DeferredGraph::WithShapeInputs(std::span<const ConstantPtr> shape_inputs) const {
  Graph result = graph;
  for (size_t i = 0; i < shape_inputs.size(); ++i)
    result.values[graph.inputs[tensor_slots.size() + i]].constant = shape_inputs[i];
  result.inputs.resize(tensor_slots.size());
  return result;
}

std::optional<DeferredGraph> SplitOffDeferredGraph(Graph& graph, std::vector<DeferredNode> deferred,
                                                   const IdVector<ValueId, bool>& known) {
  DropUnneeded(graph, deferred);
  if (deferred.empty()) return std::nullopt;
  DeferredGraph deferred_graph{
      .graph = {.name = graph.name, .spaces = graph.spaces, .values = graph.values}};
  Graph& tail = deferred_graph.graph;
  for (const Node& node : graph.nodes) {
    if (known[node.outputs[0]]) tail.nodes.Add(node);
  }
  IdVector<ValueId, bool> in_tail = known;
  for (const DeferredNode& each : deferred) {
    for (const ValueId output : each.node.outputs) {
      if (!output) continue;
      in_tail[output] = true;
      if (!each.unlisted) deferred_graph.names.push_back(graph.values[output].name);
    }
  }

  Slots slots(graph);
  const std::vector<Output> outputs = std::exchange(graph.outputs, {});
  for (const Output& output : outputs) {
    const bool late = in_tail[output.value] && !known[output.value];
    deferred_graph.output_slots.push_back(late ? -1 : slots.OfOutput(output));
    if (late) tail.outputs.push_back(output);
  }
  Values shape_inputs;
  for (DeferredNode& each : deferred) {
    Values tensors = each.node.inputs;
    tensors.insert(tensors.end(), each.kept.begin(), each.kept.end());
    for (const ValueId input : tensors) {
      if (!input || in_tail[input]) continue;
      in_tail[input] = true;
      tail.inputs.push_back(input);
      deferred_graph.tensor_slots.push_back(slots.Of(input));
    }
    const size_t first = shape_inputs.size();
    for (const ValueId value : each.shape_inputs) {
      // Even a graph input is made an output, so that the main graph has something to compute.
      deferred_graph.shape_input_slots.push_back(slots.OfOutput({graph.values[value].name, value}));
      shape_inputs.push_back(tail.values.Add({.name = graph.values[value].name}));
    }
    tail.nodes.Add(each.shape_inputs.empty()
                       ? std::move(each.node)
                       : WrapInCall(each.node, each.kept,
                                    Values(shape_inputs.begin() + first, shape_inputs.end()),
                                    graph));
  }
  tail.inputs.insert(tail.inputs.end(), shape_inputs.begin(), shape_inputs.end());
  int next = graph.inputs.size() + graph.outputs.size();
  for (int& slot : deferred_graph.output_slots) {
    if (slot < 0) slot = next++;
  }
  Prune(tail);
  return deferred_graph;
}

}  // namespace memfit
