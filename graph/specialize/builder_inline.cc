// The half of Builder that walks a source graph. builder.cc adds the nodes.
#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"
#include "memfit/graph/prune.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/graph/specialize/builder.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {

absl::StatusOr<Bound> Builder::Bind(const Graph& source, std::span<const TensorType> inputs) && {
  source_ = &source;
  graph_.name = source.name;
  graph_.spaces = source.spaces;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = source.values[source.inputs[i]];
    graph_.inputs.push_back(
        AddValue({.name = input.name, .type = inputs[i], .space = input.space}, {}));
  }
  MEMFIT_ASSIGN_OR_RETURN(const Values outputs, Inline(source, graph_.inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = source.outputs[i].name;
    if (facts_[outputs[i]].items)
      return absl::UnimplementedError(
          absl::StrCat("the output '", name, "' is a sequence, and only tensors are supported"));
    graph_.outputs.push_back({name, outputs[i]});
  }
  IdVector<ValueId, bool> known;
  for (const Facts& facts : facts_) known.Add(facts.known);
  std::optional<DeferredGraph> deferred_graph = CutRemainder(graph_, std::move(deferred_), known);
  Prune(graph_);
  return Bound{std::move(graph_), std::move(deferred_graph), widens_constants_};
}

absl::StatusOr<Values> Builder::Inline(const Graph& body, std::span<const ValueId> inputs) {
  if (inputs.size() != body.inputs.size()) {
    return Invalid("its graph takes ", body.inputs.size(), " inputs, but gets ", inputs.size());
  }
  MEMFIT_RETURN_IF_ERROR(CountWork(1 + body.values.size() / 8));
  const IdVector<ValueId, int> readers = ReaderCounts(body);
  IdVector<ValueId, ValueId> map(body.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) map[body.inputs[i]] = inputs[i];
  for (const ValueId id : body.values.ids()) {
    const Value& value = body.values[id];
    if (!value.constant) continue;
    // Each keeps its name for as long as a message may need it.
    Value constant{value.name, {}, value.constant->type, value.constant, value.space};
    map[id] = options_.recognize ? AddKnown(std::move(constant))
                                 : AddValue(std::move(constant), {.known = true});
  }
  for (const Node& node : body.nodes) {
    const bool waits = std::ranges::any_of(node.inputs, [&](ValueId input) {
      return input && map[input] && facts_[map[input]].deferred;
    });
    const absl::Status status = waits ? absl::OkStatus() : InlineNode(body, node, map);
    if (&body == source_) answers_.clear();
    if (&body == source_ && (waits || !questions_.empty())) {
      Defer(body, node, map);
      continue;
    }
    // A Call with answers is not the user's: it only wraps the node that the message names.
    if (!status.ok())
      return node.attributes.Has("answers") ? status : At(status, Describe(body, node));
    for (const ValueId output : node.outputs) {
      if (!output) continue;
      // A node that only passed its input on is no longer a reader of it.
      const bool passed_on = std::ranges::any_of(
          node.inputs, [&](ValueId input) { return input && map[input] == map[output]; });
      facts_[map[output]].readers += readers[output] - passed_on;
    }
  }
  Values outputs;
  for (const Output& output : body.outputs) {
    if (!outputs.emplace_back(map[output.value]))
      return Invalid("its output '", output.name, "' is an input that is left out");
  }
  return outputs;
}

absl::Status Builder::InlineNode(const Graph& body, const Node& source,
                                 IdVector<ValueId, ValueId>& map) {
  Values inputs = source.inputs;
  for (ValueId& input : inputs) {
    if (input) input = map[input];
  }
  Types opaque_types;
  for (const ValueId output : source.outputs) {
    if (output) stem_ = body.values[output].name;
    if (source.op != &OpaqueOp()) continue;
    MEMFIT_ASSIGN_OR_RETURN(opaque_types.emplace_back(),
                            Resolve(*body.values[output].declared, options_.bindings));
  }
  node_name_ = source.name;
  const ValueId first_new(graph_.values.size());
  const size_t old_nodes = graph_.nodes.size();
  const bool outer = std::exchange(in_float32_, in_float32_ || source.device == NodeDevice::kCpu);
  const absl::Cleanup restore = [&] { in_float32_ = outer; };
  MEMFIT_ASSIGN_OR_RETURN(Values results,
                          AddOnce(source, std::move(inputs), std::move(opaque_types)));
  // An earlier value cannot stand for one in another space.
  for (size_t i = 0; i < std::min(results.size(), source.outputs.size()); ++i) {
    if (options_.recognize && source.outputs[i] && results[i] < first_new &&
        graph_.values[results[i]].space != body.values[source.outputs[i]].space) {
      results[i] = Emit(CopyOp().name, {results[i]});
    }
  }
  for (Node& added : graph_.nodes | std::views::drop(old_nodes)) {
    if (source.stream != 0) added.stream = source.stream;
    if (source.device != NodeDevice::kAny) added.device = source.device;
  }
  if (results.size() < source.outputs.size()) {
    return Invalid("it has ", source.outputs.size(), " outputs, but makes ", results.size());
  }
  for (size_t i = 0; i < source.outputs.size(); ++i) {
    if (!source.outputs[i]) continue;
    map[source.outputs[i]] = results[i];
    MEMFIT_RETURN_IF_ERROR(Adopt(body.values[source.outputs[i]], results[i], first_new));
  }
  return absl::OkStatus();
}

// Gives a node's result what the source graph says about it.
absl::Status Builder::Adopt(const Value& source, ValueId value, ValueId first_new) {
  MEMFIT_RETURN_IF_ERROR(CountWork(source.name.size() / kBytesPerNode));
  Value& bound = graph_.values[value];
  if (value >= first_new) {
    bound.name = source.name;
    bound.space = source.space;
    if (const ValueId wide = facts_[value].unrounded; wide && wide >= first_new)
      graph_.values[wide].space = source.space;
  }
  if (!source.declared) return absl::OkStatus();
  return At(Match(*source.declared, bound.type, options_.bindings), "value '", source.name, "'");
}

// Keeps a node for the remainder, with the values that it has asked for.
void Builder::Defer(const Graph& body, Node node, IdVector<ValueId, ValueId>& map) {
  for (ValueId& input : node.inputs) {
    if (input) input = map[input];
    if (input) input = HandOver(input);
    if (!input || !facts_[input].items) continue;
    Values items = Items(input);
    for (ValueId& item : items) item = HandOver(item);
    input = AddValue({.name = graph_.values[input].name}, {.deferred = true});
    deferred_.push_back({{node.name,
                          FindOp(items.empty() ? "SequenceEmpty" : "SequenceConstruct"),
                          {},
                          items,
                          {input}}});
  }
  for (ValueId& output : node.outputs) {
    if (output) output = map[output] = AddValue(body.values[output], {.deferred = true});
  }
  deferred_.push_back({std::move(node), std::exchange(questions_, {})});
  emit_status_ = absl::OkStatus();
}

}  // namespace memfit
