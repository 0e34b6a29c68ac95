#include "memfit/graph/graph.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace memfit {

SpaceKind Space::kind() const {
  if (name == kDeviceSpaceName) return SpaceKind::kDevice;
  return name == kPinnedSpaceName ? SpaceKind::kPinned : SpaceKind::kHost;
}

std::string ToString(const DeclaredType& type) {
  const auto format = [](std::string* out, const Dimension& dimension) {
    *out += dimension.extent           ? absl::StrCat(*dimension.extent)
            : dimension.symbol.empty() ? "?"
                                       : dimension.symbol;
  };
  return absl::StrCat(Name(type.dtype), "[", absl::StrJoin(type.shape, ",", format), "]");
}

DeclaredType Declare(const TensorType& type) {
  DeclaredType declared{.dtype = type.dtype};
  for (const int64_t extent : type.shape) declared.shape.push_back({.extent = extent});
  return declared;
}

IdVector<ValueId, NodeId> Producers(const Graph& graph) {
  IdVector<ValueId, NodeId> producers(graph.values.size());
  for (const NodeId id : graph.nodes.ids()) {
    for (const ValueId output : graph.nodes[id].outputs) {
      if (output) producers[output] = id;
    }
  }
  return producers;
}

IdVector<ValueId, int> ReaderCounts(const Graph& graph) {
  IdVector<ValueId, int> counts(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input) ++counts[input];
    }
  }
  for (const Output& output : graph.outputs) ++counts[output.value];
  return counts;
}

}  // namespace memfit
