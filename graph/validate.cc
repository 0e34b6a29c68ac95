#include "memfit/graph/validate.h"

#include <algorithm>
#include <bit>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/opaque.h"

namespace memfit {
absl::Status CheckAlignment(int64_t alignment) {
  if (alignment > 0 && alignment <= kMaxAlignment && std::has_single_bit(uint64_t(alignment))) {
    return absl::OkStatus();
  }
  return Invalid("the alignment ", alignment, " is not a power of two up to ", kMaxAlignment);
}

absl::Status CheckWorkspace(const Workspace& workspace) {
  MEMFIT_RETURN_IF_ERROR(At(CheckLimits({DType::kUint8, {workspace.bytes}}), "a workspace"));
  return CheckAlignment(workspace.alignment);
}

namespace {

absl::Status CheckValue(const Graph& graph, const Value& value) {
  if (!graph.spaces.contains(value.space)) return Invalid("its memory space does not exist");
  if (!value.declared) return absl::OkStatus();
  TensorType least{.dtype = value.declared->dtype};
  for (const Dimension& each : value.declared->shape)
    least.shape.push_back(each.extent.value_or(1));
  return CheckLimits(least);
}

absl::Status CheckOpaque(const Graph& graph, const Node& node) {
  if (node.op != &OpaqueOp()) {
    return node.workspaces.empty() ? absl::OkStatus() : Invalid("only Opaque declares workspaces");
  }
  MEMFIT_RETURN_IF_ERROR(CheckDeclarations(node));
  for (const Workspace& workspace : node.workspaces)
    MEMFIT_RETURN_IF_ERROR(CheckWorkspace(workspace));
  for (const ValueId output : node.outputs) {
    if (!output || !graph.values[output].declared) return Invalid("an output has no declared type");
  }
  return absl::OkStatus();
}

// Tracks which values have been assigned so far, in a walk from the graph's inputs to its outputs.
class Assignments {
 public:
  explicit Assignments(const Graph& graph) : graph_(graph), assigned_(graph.values.size()) {
    for (const ValueId id : graph.values.ids())
      assigned_[id] = graph.values[id].constant != nullptr;
  }

  absl::Status Assign(ValueId id) {
    if (!graph_.values.contains(id)) return Invalid("the value ", id.index(), " does not exist");
    if (assigned_[id]) return Invalid("the value '", graph_.values[id].name, "' is assigned twice");
    assigned_[id] = true;
    return absl::OkStatus();
  }

  absl::Status Read(ValueId id) const {
    if (!graph_.values.contains(id)) return Invalid("the value ", id.index(), " does not exist");
    if (assigned_[id]) return absl::OkStatus();
    return Invalid("the value '", graph_.values[id].name,
                   "' is not an input, a constant, or the output of an earlier node");
  }

 private:
  const Graph& graph_;
  IdVector<ValueId, bool> assigned_;
};

absl::Status CheckNode(const Graph& graph, const Node& node, Assignments& assignments) {
  MEMFIT_RETURN_IF_ERROR(CheckSignature(node));
  if (node.stream < 0 || node.stream >= kMaxStreams) {
    return Invalid("the stream ", node.stream, " is not from 0 to ", kMaxStreams - 1);
  }
  for (const ValueId input : node.inputs) {
    if (input) MEMFIT_RETURN_IF_ERROR(assignments.Read(input));
  }
  for (const ValueId output : node.outputs) {
    if (output) MEMFIT_RETURN_IF_ERROR(assignments.Assign(output));
  }
  for (const auto& [name, attribute] : node.attributes) {
    const auto* body = std::get_if<GraphPtr>(&attribute);
    if (body) MEMFIT_RETURN_IF_ERROR(At(Validate(**body), name));
  }
  return CheckOpaque(graph, node);
}

}  // namespace

absl::Status Validate(const Graph& graph) {
  for (const Space& space : graph.spaces) {
    MEMFIT_RETURN_IF_ERROR(At(CheckAlignment(space.alignment), "space '", space.name, "'"));
    if (space.capacity.value_or(0) < 0)
      return Invalid("space '", space.name, "': its capacity is ", *space.capacity);
  }
  for (const Value& value : graph.values) {
    MEMFIT_RETURN_IF_ERROR(At(CheckValue(graph, value), "value '", value.name, "'"));
  }
  Assignments assignments(graph);
  for (const ValueId input : graph.inputs) MEMFIT_RETURN_IF_ERROR(assignments.Assign(input));
  for (const Node& node : graph.nodes) {
    if (node.op == nullptr) return Invalid("node '", node.name, "' has no op");
    const absl::Status status = CheckNode(graph, node, assignments);
    if (!status.ok()) return At(status, Describe(graph, node));
  }
  if (graph.outputs.empty()) return Invalid("the graph has no outputs");
  if (graph.states.size() > std::min(graph.inputs.size(), graph.outputs.size()) ||
      std::ranges::count(graph.states, nullptr) > 0) {
    return Invalid("each state needs an initial value, an input and an output");
  }
  for (const Output& output : graph.outputs) {
    MEMFIT_RETURN_IF_ERROR(At(assignments.Read(output.value), "output '", output.name, "'"));
  }
  return absl::OkStatus();
}

absl::Status SortNodes(Graph& graph) {
  enum class Visit : uint8_t { kNotYet, kOpen, kDone };
  const IdVector<ValueId, NodeId> producers = Producers(graph);
  IdVector<NodeId, Visit> visits(graph.nodes.size());
  IdVector<NodeId, Node> sorted;
  // The stack of a depth-first search: each node, and the index of its next input.
  std::vector<std::pair<NodeId, size_t>> path;
  for (const NodeId root : graph.nodes.ids()) {
    if (visits[root] == Visit::kNotYet) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [id, next] = path.back();
      Node& node = graph.nodes[id];
      visits[id] = Visit::kOpen;
      if (next == node.inputs.size()) {
        visits[id] = Visit::kDone;
        sorted.Add(std::move(node));
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const ValueId input = node.inputs[next];
      const NodeId producer = input ? producers[input] : NodeId();
      if (!producer || visits[producer] == Visit::kDone) continue;
      if (visits[producer] == Visit::kOpen) {
        return Invalid(Describe(graph, node), ": it is in a cycle, through the value '",
                       graph.values[input].name, "'");
      }
      path.emplace_back(producer, 0);
    }
  }
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace memfit
