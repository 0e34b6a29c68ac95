#include "memfit/graph/specialize/specializer.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"
#include "memfit/graph/prune.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/graph/specialize/builder.h"
#include "memfit/graph/specialize/deferrer.h"
#include "memfit/graph/specialize/extremes.h"
#include "memfit/graph/specialize/limits.h"
#include "memfit/graph/specialize/node_binder.h"
#include "memfit/graph/specialize/partial_graph.h"
#include "memfit/graph/specialize/value_reader.h"

namespace memfit {
namespace {

// Walks the source graph, and the subgraphs that its ops inline.
class Specializer {
 public:
  Specializer(const Graph& source, SpecializeOptions options)
      : source_(source),
        options_(std::move(options)),
        partial_(source),
        reader_(partial_, options_.evaluate),
        deferrer_(partial_),
        binder_(options_, partial_, builder_),
        builder_(partial_, reader_, binder_, std::bind_front(&Specializer::Inline, this)) {
    partial_.current.in_float32 = options_.in_float32;
  }

  absl::StatusOr<BoundGraph> Bind(std::span<const TensorType> inputs) &&;

 private:
  absl::StatusOr<Values> Inline(const Graph& body, std::span<const ValueId> inputs);
  absl::Status ApplyValueBounds();
  void AddConstants(const Graph& body, ValueMap& map);
  absl::Status InlineNode(const Graph& body, const Node& source, ValueMap& map);
  absl::Status ApplySourceValue(const Value& source, ValueId value, ValueId first_new);
  void CountReaders(const Node& node, const IdVector<ValueId, int>& readers, const ValueMap& map);

  const Graph& source_;
  SpecializeOptions options_;
  PartialGraph partial_;
  ValueReader reader_;
  Deferrer deferrer_;
  NodeBinder binder_;
  Builder builder_;
};

absl::StatusOr<BoundGraph> Specializer::Bind(std::span<const TensorType> inputs) && {
  Graph& graph = partial_.graph;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = source_.values[source_.inputs[i]];
    graph.inputs.push_back(
        partial_.AddValue({.name = input.name, .type = inputs[i], .space = input.space}, {}));
  }
  MEMFIT_ASSIGN_OR_RETURN(const Values outputs, Inline(source_, graph.inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = source_.outputs[i].name;
    if (partial_.info[outputs[i]].items)
      return absl::UnimplementedError(
          absl::StrCat("the output '", name, "' is a sequence, and only tensors are supported"));
    graph.outputs.push_back({name, outputs[i]});
  }
  std::optional<DeferredGraph> deferred_graph = std::move(deferrer_).Finish();
  MEMFIT_RETURN_IF_ERROR(ApplyValueBounds());
  if (deferred_graph) FindExtremes(partial_, options_.evaluate, *deferred_graph);
  Prune(graph);
  return BoundGraph{std::move(graph), std::move(deferred_graph)};
}

absl::Status Specializer::ApplyValueBounds() {
  for (const ValueId id : partial_.info.ids()) {
    const Value& value = partial_.graph.values[id];
    ValueInfo& info = partial_.info[id];
    const auto bound = options_.value_bounds.find(value.name);
    if (bound == options_.value_bounds.end() || info.known || info.deferred) continue;
    if (value.type.elements() != 1) {
      return Invalid("the graph has no dimension '", value.name,
                     "', and the value of that name is ", ToString(value.type),
                     "; only a single number can have a bound");
    }
    info.most = std::min(info.most.value_or(bound->second), bound->second);
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Specializer::Inline(const Graph& body, std::span<const ValueId> inputs) {
  if (inputs.size() != body.inputs.size()) {
    return Invalid("its graph takes ", body.inputs.size(), " inputs, but gets ", inputs.size());
  }
  MEMFIT_RETURN_IF_ERROR(partial_.growth.Add(1 + body.values.size() / 8));
  const IdVector<ValueId, int> readers = ReaderCounts(body);
  ValueMap map(body.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) map[body.inputs[i]] = inputs[i];
  AddConstants(body, map);
  // A node of a subgraph is not deferred by itself, but with the top-level node that holds it.
  const bool top_level = &body == &source_;
  for (const Node& node : body.nodes) {
    const bool reads_deferred = std::ranges::any_of(node.inputs, [&](ValueId input) {
      return input && map[input] && partial_.info[map[input]].deferred;
    });
    const absl::Status status = reads_deferred ? absl::OkStatus() : InlineNode(body, node, map);
    ValueReader::Pending pending = top_level ? reader_.Exchange({}) : ValueReader::Pending();
    if (top_level && (reads_deferred || !pending.requests.empty())) {
      deferrer_.Defer(body, node, std::move(pending.requests), std::move(pending.kept), map);
      partial_.current.status = absl::OkStatus();
      continue;
    }
    // A Call that supplies shape inputs is not the user's: it wraps the node that the error names.
    if (!status.ok())
      return node.attributes.Has(kShapeInputCount) ? status : At(status, Describe(body, node));
    CountReaders(node, readers, map);
  }
  Values outputs;
  for (const Output& output : body.outputs) {
    if (!outputs.emplace_back(map[output.value]))
      return Invalid("its output '", output.name, "' is an input that is left out");
  }
  return outputs;
}

void Specializer::AddConstants(const Graph& body, ValueMap& map) {
  for (const ValueId id : body.values.ids()) {
    const Value& value = body.values[id];
    if (!value.constant) continue;
    // Equal constants are merged only with `recognize`. Until then, errors need their own names.
    Value constant{value.name, {}, value.constant->type, value.constant, value.space};
    map[id] = options_.recognize ? binder_.AddConstant(std::move(constant))
                                 : partial_.AddValue(std::move(constant), {.known = true});
  }
}

// Binds the node `source` of `body`. The nodes that result inherit its stream and its device.
absl::Status Specializer::InlineNode(const Graph& body, const Node& source, ValueMap& map) {
  Values inputs = source.inputs;
  for (ValueId& input : inputs) {
    if (input) input = map[input];
  }
  Types opaque_types;
  for (const ValueId output : source.outputs) {
    if (output) partial_.current.base_name = body.values[output].name;
    if (source.op != &OpaqueOp()) continue;
    MEMFIT_ASSIGN_OR_RETURN(opaque_types.emplace_back(),
                            Resolve(*body.values[output].declared, options_.bindings));
  }
  partial_.current.name = source.name;
  if (&body == &source_) partial_.current.top_level_name = partial_.current.base_name;
  const ValueId first_new(partial_.graph.values.size());
  const size_t old_nodes = partial_.graph.nodes.size();
  bool& in_float32 = partial_.current.in_float32;
  const bool reads_bfloat16 = std::ranges::any_of(
      inputs, [&](ValueId input) { return builder_.type(input).dtype == DType::kBFloat16; });
  const bool outer =
      std::exchange(in_float32, in_float32 || source.device == NodeDevice::kCpu || reads_bfloat16);
  const absl::Cleanup restore = [&] { in_float32 = outer; };
  MEMFIT_ASSIGN_OR_RETURN(Values results,
                          binder_.AddOrReuse(source, std::move(inputs), std::move(opaque_types)));
  // A result that is an earlier value is copied if the source wants it in another space.
  for (size_t i = 0; i < std::min(results.size(), source.outputs.size()); ++i) {
    if (options_.recognize && source.outputs[i] && results[i] < first_new &&
        partial_.graph.values[results[i]].space != body.values[source.outputs[i]].space) {
      results[i] = builder_.Emit(CopyOp().name, {results[i]});
    }
  }
  for (Node& added : partial_.graph.nodes | std::views::drop(old_nodes)) {
    if (source.stream != 0) added.stream = source.stream;
    if (source.device != NodeDevice::kAny) added.device = source.device;
  }
  if (results.size() < source.outputs.size()) {
    return Invalid("it has ", source.outputs.size(), " outputs, but makes ", results.size());
  }
  for (size_t i = 0; i < source.outputs.size(); ++i) {
    if (!source.outputs[i]) continue;
    map[source.outputs[i]] = results[i];
    MEMFIT_RETURN_IF_ERROR(ApplySourceValue(body.values[source.outputs[i]], results[i], first_new));
  }
  return absl::OkStatus();
}

// Checks `value` against the type that the source graph declares for it. If it is new, which is to
// say not below `first_new`, it also takes the name and the space of `source`.
absl::Status Specializer::ApplySourceValue(const Value& source, ValueId value, ValueId first_new) {
  MEMFIT_RETURN_IF_ERROR(partial_.growth.Add(source.name.size() / kBytesPerNode));
  Value& bound = partial_.graph.values[value];
  if (value >= first_new) {
    bound.name = source.name;
    bound.space = source.space;
    if (const ValueId wide = partial_.info[value].unrounded; wide && wide >= first_new)
      partial_.graph.values[wide].space = source.space;
  }
  if (!source.declared) return absl::OkStatus();
  return At(Match(*source.declared, bound.type, options_.bindings), "value '", source.name, "'");
}

// Adds the readers that the outputs of the source node have to the values that they became.
void Specializer::CountReaders(const Node& node, const IdVector<ValueId, int>& readers,
                               const ValueMap& map) {
  for (const ValueId output : node.outputs) {
    if (!output) continue;
    // A node that only passed its input on does not count as a reader of it.
    const bool passed_on = std::ranges::any_of(
        node.inputs, [&](ValueId input) { return input && map[input] == map[output]; });
    partial_.info[map[output]].readers += readers[output] - passed_on;
  }
}

}  // namespace

absl::StatusOr<BoundGraph> Specialize(const Graph& source, std::span<const TensorType> inputs,
                                      SpecializeOptions options) {
  return Specializer(source, std::move(options)).Bind(inputs);
}

}  // namespace memfit
