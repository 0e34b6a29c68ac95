#include "memfit/graph/specialize/deferred_graph.h"

#include <algorithm>
#include <map>

#include "memfit/graph/prune.h"

namespace memfit {
namespace {

// The same node inside a Call, which passes it the answers.
Node WithAnswers(const Node& node, const Values& answers, const Graph& graph) {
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
            {{"body", std::move(body)}, {"answers", std::ssize(answers)}},
            node.inputs,
            node.outputs};
  call.inputs.insert(call.inputs.end(), answers.begin(), answers.end());
  return call;
}

void DropUnneeded(const Graph& graph, std::vector<Deferred>& deferred) {
  IdVector<ValueId, bool> needed(graph.values.size());
  for (const Output& output : graph.outputs) needed[output.value] = true;
  const auto is_needed = [&](const Deferred& each) {
    return std::ranges::any_of(each.node.outputs,
                               [&](ValueId output) -> bool { return output && needed[output]; });
  };
  for (const Deferred& each : deferred | std::views::reverse) {
    if (!is_needed(each)) continue;
    for (const ValueId input : each.node.inputs) {
      if (input) needed[input] = true;
    }
  }
  std::erase_if(deferred, std::not_fn(is_needed));
}

// Gives each value that leaves the head a slot.
class Slots {
 public:
  explicit Slots(Graph& head) : head_(head) {}

  int OfOutput(const Output& output) {
    head_.outputs.push_back(output);
    return slots_[output.value] = head_.inputs.size() + head_.outputs.size() - 1;
  }

  int Of(ValueId value) {
    const auto input = std::ranges::find(head_.inputs, value);
    if (input != head_.inputs.end()) return input - head_.inputs.begin();
    return slots_.contains(value) ? slots_[value] : OfOutput({head_.values[value].name, value});
  }

 private:
  Graph& head_;
  std::map<ValueId, int> slots_;
};

}  // namespace

Graph DeferredGraph::Answered(std::span<const ConstantPtr> answers) const {
  Graph answered = graph;
  for (size_t i = 0; i < answers.size(); ++i)
    answered.values[graph.inputs[tensor_slots.size() + i]].constant = answers[i];
  answered.inputs.resize(tensor_slots.size());
  return answered;
}

std::optional<DeferredGraph> CutRemainder(Graph& graph, std::vector<Deferred> deferred,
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
  for (const Deferred& each : deferred) {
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
  Values answers;
  for (Deferred& each : deferred) {
    for (const ValueId input : each.node.inputs) {
      if (!input || in_tail[input]) continue;
      in_tail[input] = true;
      tail.inputs.push_back(input);
      deferred_graph.tensor_slots.push_back(slots.Of(input));
    }
    const size_t first = answers.size();
    for (const ValueId question : each.questions) {
      // Even an input goes through the head, which so has something to compute.
      deferred_graph.answer_slots.push_back(
          slots.OfOutput({graph.values[question].name, question}));
      answers.push_back(tail.values.Add({.name = graph.values[question].name}));
    }
    tail.nodes.Add(
        each.questions.empty()
            ? std::move(each.node)
            : WithAnswers(each.node, Values(answers.begin() + first, answers.end()), graph));
  }
  tail.inputs.insert(tail.inputs.end(), answers.begin(), answers.end());
  int next = graph.inputs.size() + graph.outputs.size();
  for (int& slot : deferred_graph.output_slots) {
    if (slot < 0) slot = next++;
  }
  Prune(tail);
  return deferred_graph;
}

}  // namespace memfit
