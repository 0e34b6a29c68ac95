#include "memfit/graph/prune.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "memfit/graph/opaque.h"

namespace memfit {

void Prune(Graph& graph) {
  IdVector<ValueId, bool> needed(graph.values.size());
  const auto need = [&](const std::vector<ValueId>& values) {
    for (const ValueId value : values) {
      if (value) needed[value] = true;
    }
  };
  const auto is_needed = [&](const Node& node) {
    return !IsMovable(node) || std::ranges::any_of(node.outputs, [&](ValueId value) -> bool {
      return value && needed[value];
    });
  };
  need(graph.inputs);
  for (const Output& output : graph.outputs) needed[output.value] = true;
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (!is_needed(node)) continue;
    need(node.inputs);
    need(node.outputs);
  }

  IdVector<ValueId, Value> values(std::ranges::count(needed, true));
  IdVector<ValueId, ValueId> new_ids(graph.values.size());
  for (int32_t count = 0; const ValueId id : graph.values.ids()) {
    if (needed[id]) values[new_ids[id] = ValueId(count++)] = std::move(graph.values[id]);
  }
  const auto renumber = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (id) id = new_ids[id];
    }
  };
  graph.nodes.resize(std::ranges::remove_if(graph.nodes, std::not_fn(is_needed)).begin() -
                     graph.nodes.begin());
  for (Node& node : graph.nodes) {
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(graph.inputs);
  for (Output& output : graph.outputs) output.value = new_ids[output.value];
  graph.values = std::move(values);
}

}  // namespace memfit
