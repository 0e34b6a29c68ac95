#include "memfit/graph/specialize/outliner.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "memfit/base/status.h"
#include "memfit/graph/bodies.h"
#include "memfit/graph/specialize/value_reader.h"

namespace memfit {
namespace {

template <typename T>
void SortUnique(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

bool CanOutline(const Node& node) {
  return node.op != &OpaqueOp() && node.device != NodeDevice::kCuda &&
         std::ranges::all_of(BodiesOf(node.attributes), [](const GraphPtr& body) {
           return std::ranges::all_of(body->nodes, CanOutline);
         });
}

bool IsIllFormed(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) ||
         absl::IsUnimplemented(status);
}

bool NeedsData(const absl::Status& status) { return absl::IsUnavailable(status); }

Outliner::Outliner(Builder& builder)
    : partial_(builder.partial_),
      reader_(builder.reader_),
      first_value_(builder.partial_.graph.values.size()) {}

ValueId Outliner::AddParameter(TensorType type) {
  return parameters_.emplace_back(partial_.AddValue(
      {.name = absl::StrCat(partial_.current.base_name, "/parameter"), .type = std::move(type)},
      {}));
}

absl::StatusOr<Values> Outliner::Bind(absl::FunctionRef<absl::StatusOr<Values>()> emit) {
  MEMFIT_RETURN_IF_ERROR(partial_.current.status);
  CurrentNode outer = partial_.current;
  partial_.current.in_float32 = true;
  ValueReader::Pending pending = reader_.Exchange({});
  absl::StatusOr<Values> results = emit();
  const absl::Status sticky = std::exchange(partial_.current, std::move(outer)).status;
  if (!reader_.Exchange(std::move(pending)).requests.empty())
    return absl::UnavailableError("a shape in its body depends on the data");
  if (results.ok()) MEMFIT_RETURN_IF_ERROR(sticky);
  return results;
}

Outliner::Bodies Outliner::Extract(std::span<const Values> results) const {
  Bodies bodies;
  std::vector<std::vector<NodeId>> nodes;
  nodes.reserve(results.size());
  for (const Values& each : results) nodes.push_back(NodesFor(each, bodies.captures));
  SortUnique(bodies.captures);
  Values inputs = parameters_;
  inputs.insert(inputs.end(), bodies.captures.begin(), bodies.captures.end());
  for (size_t i = 0; i < results.size(); ++i)
    bodies.graphs.push_back(std::make_shared<const Graph>(Copy(inputs, nodes[i], results[i])));
  return bodies;
}

bool Outliner::IsCaptured(ValueId value) const {
  return value < first_value_ && !partial_.IsKnown(value);
}

// Returns the nodes that compute `results`, in order, and appends what they capture to `captures`.
std::vector<NodeId> Outliner::NodesFor(const Values& results, Values& captures) const {
  absl::flat_hash_set<NodeId> needed;
  for (Values pending = results; !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (!value) continue;
    if (IsCaptured(value)) {
      captures.push_back(value);
    } else if (const NodeId id = partial_.info[value].producer; id && needed.insert(id).second) {
      const Values& inputs = partial_.graph.nodes[id].inputs;
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
  }
  std::vector<NodeId> nodes(needed.begin(), needed.end());
  std::ranges::sort(nodes);
  return nodes;
}

// The copy has one memory space and one stream, those of the step that runs it.
Graph Outliner::Copy(const Values& inputs, std::span<const NodeId> nodes,
                     const Values& results) const {
  Graph body;
  absl::flat_hash_map<ValueId, ValueId> copies;
  const auto copy = [&](Values values) {
    for (ValueId& id : values) {
      if (!id) continue;
      const Value& value = partial_.graph.values[id];
      ValueId& own = copies[id];
      if (!own) own = body.values.Add({value.name, {}, value.type, value.constant});
      id = own;
    }
    return values;
  };
  const auto declare = [&](ValueId id) {
    Value& value = body.values[id];
    if (!value.constant) value.declared = Declare(value.type);
  };
  body.inputs = copy(inputs);
  std::ranges::for_each(body.inputs, declare);
  for (const NodeId id : nodes) {
    const Node& node = partial_.graph.nodes[id];
    body.nodes.Add({node.name, node.op, node.attributes, copy(node.inputs), copy(node.outputs)});
  }
  for (const ValueId result : copy(results)) {
    declare(result);
    body.outputs.push_back({absl::StrCat("result ", body.outputs.size()), result});
  }
  return body;
}

}  // namespace memfit
