#include "memfit/planner/schedule/partition.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/deferred_graph.h"
#include "memfit/planner/schedule/fold.h"

namespace memfit {
namespace {

// The alignment that NVIDIA's allocators give, and that its libraries run fastest with.
constexpr int64_t kDeviceAlignment = 256;

// Returns the graph's first space of that kind, after adding one called `name` if there is none.
SpaceId FindOrAdd(Graph& graph, SpaceKind kind, std::string_view name) {
  const auto found = std::ranges::find(graph.spaces, kind, &Space::kind);
  if (found != graph.spaces.end()) return SpaceId(found - graph.spaces.begin());
  return graph.spaces.Add({.name = std::string(name)});
}

class Partitioner {
 public:
  Partitioner(const Target& target, Graph& graph)
      : target_(target),
        graph_(graph),
        folding_(graph, target),
        host_(FindOrAdd(graph, SpaceKind::kHost, kHostSpaceName)),
        device_(FindOrAdd(graph, SpaceKind::kDevice, kDeviceSpaceName)),
        pinned_(FindOrAdd(graph, SpaceKind::kPinned, kPinnedSpaceName)),
        copy_on_other_side_(graph.values.size()) {
    graph.spaces[device_].alignment = std::max(graph.spaces[device_].alignment, kDeviceAlignment);
  }

  absl::Status Run() && {
    MEMFIT_ASSIGN_OR_RETURN(const auto wanted, WantedOnDevice());
    std::vector<SpaceId> output_spaces;
    output_spaces.reserve(graph_.outputs.size());
    for (const Output& output : graph_.outputs)
      output_spaces.push_back(graph_.values[output.value].space);
    for (const ValueId value : graph_.values.ids()) {
      if (folding_.IsConstant(value)) graph_.values[value].space = host_;
    }
    // Folded nodes come first, so that the upload of a constant is its last reader and the host's
    // copy can then be freed.
    IdVector<NodeId, Node> nodes = std::exchange(graph_.nodes, {});
    for (const Node& node : nodes) {
      if (folding_.IsFolded(node)) graph_.nodes.Add(node);
    }
    for (const NodeId id : nodes.ids()) {
      Node& node = nodes[id];
      if (folding_.IsFolded(node)) continue;
      const bool on_device = wanted[id] || (IsFreeView(node) && IsOnDevice(node.inputs[0]));
      Add(std::move(node), on_device);
    }
    for (size_t i = 0; i < output_spaces.size(); ++i) {
      ValueId& value = graph_.outputs[i].value;
      value = OnSide(value, output_spaces[i] == device_, 0);
      if (graph_.values[value].space != output_spaces[i]) value = Copy(value, output_spaces[i], 0);
    }
    return absl::OkStatus();
  }

 private:
  bool IsOnDevice(ValueId value) const { return graph_.values[value].space == device_; }

  // Whether `node` is a view that is not pinned to a device.
  static bool IsFreeView(const Node& node) {
    return node.op->view != nullptr && node.device == NodeDevice::kAny;
  }

  // Returns which nodes should run on the GPU. An unpinned view is among them only if the GPU reads
  // its result, since it is not worth an upload by itself.
  absl::StatusOr<IdVector<NodeId, bool>> WantedOnDevice() const {
    IdVector<NodeId, bool> wanted(graph_.nodes.size());
    IdVector<ValueId, bool> read_there(graph_.values.size());
    for (const NodeId id : graph_.nodes.ids() | std::views::reverse) {
      const Node* const node = &graph_.nodes[id];
      if (folding_.IsFolded(*node) || node->device == NodeDevice::kCpu) continue;
      Values inputs;
      wanted[id] =
          IsFreeView(*node)
              ? std::ranges::any_of(node->outputs,
                                    [&](ValueId output) -> bool { return read_there[output]; })
              : !node->op->has_bodies &&
                    target_.RunsOnDevice(folding_.Describe(graph_, {&node, 1}, inputs));
      if (!wanted[id] && node->device == NodeDevice::kCuda) {
        return Invalid(Describe(graph_, *node),
                       ": it is pinned to CUDA, which has no kernel for it");
      }
      for (const ValueId input : node->inputs) {
        if (input && wanted[id]) read_there[input] = true;
      }
    }
    return wanted;
  }

  void Add(Node node, bool on_device) {
    for (ValueId& input : node.inputs) {
      if (input) input = OnSide(input, on_device, node.stream);
    }
    for (const ValueId output : node.outputs) {
      SpaceId& space = graph_.values[output].space;
      space = on_device ? device_ : space == device_ ? host_ : space;
    }
    graph_.nodes.Add(std::move(node));
  }

  // Returns `value` if it is on the wanted side, and otherwise its copy there, which all readers
  // share. The host reads a download directly from pinned memory.
  ValueId OnSide(ValueId value, bool on_device, int32_t stream) {
    if (IsOnDevice(value) == on_device) return value;
    ValueId& copy = copy_on_other_side_[value];
    if (copy) return copy;
    if (!on_device) return copy = Copy(value, pinned_, stream);
    const bool staged = !folding_.IsConstant(value) && graph_.values[value].space != pinned_;
    return copy = Copy(staged ? Copy(value, pinned_, stream) : value, device_, stream);
  }

  ValueId Copy(ValueId value, SpaceId space, int32_t stream) {
    const ValueId copy = graph_.values.Add(
        {.name = absl::StrCat(graph_.values[value].name, "/", graph_.spaces[space].name),
         .type = graph_.values[value].type,
         .space = space});
    graph_.nodes.Add({.op = &CopyOp(), .inputs = {value}, .outputs = {copy}, .stream = stream});
    return copy;
  }

  const Target& target_;
  Graph& graph_;
  const Folding folding_;
  const SpaceId host_, device_, pinned_;
  IdVector<ValueId, ValueId> copy_on_other_side_;
};

// Checks that the values which decide data-dependent shapes are not in GPU memory. The host reads
// them to plan the rest of the graph.
absl::Status CheckShapeInputs(const DeferredGraph& deferred_graph, const Graph& graph) {
  for (const int slot : deferred_graph.shape_input_slots) {
    const Output& shape_input = graph.outputs[slot - graph.inputs.size()];
    if (graph.space_kind(shape_input.value) != SpaceKind::kDevice) continue;
    return Invalid("a shape depends on '", shape_input.name, "', so that cannot be in the space '",
                   kDeviceSpaceName, "'");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PartitionGraph(const Target& target, const DeferredGraph* deferred_graph,
                            Graph& graph) {
  if (deferred_graph != nullptr) MEMFIT_RETURN_IF_ERROR(CheckShapeInputs(*deferred_graph, graph));
  return Partitioner(target, graph).Run();
}

}  // namespace memfit
