// The bound graph while Specialize is building it: the state that the classes of this folder share.
#ifndef MEMFIT_GRAPH_SPECIALIZE_PARTIAL_GRAPH_H_
#define MEMFIT_GRAPH_SPECIALIZE_PARTIAL_GRAPH_H_

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {

// What binding has learnt about a value, besides its type.
struct ValueInfo {
  bool known = false;  // Whether it depends on constants alone.
  NodeId producer;
  int readers = 0;        // How many readers it has in the source graph.
  bool deferred = false;  // Whether a deferred node makes it, so that it has no type yet.
  std::shared_ptr<const Values> items;  // Set if the value is a sequence of tensors.
  ValueId unrounded;  // For a float16 value that was rounded from a float32 one: that value.
  ValueId widened;    // For any other float16 value: its float32 copy, once one is needed.
  std::optional<int64_t> most;  // For a count that depends on data: its bound, if it has one.
};

// The source node that is being bound.
struct CurrentNode {
  std::string name;         // Given to the nodes that are emitted for it.
  std::string base_name;    // The name of its last output. New values are named after this.
  bool in_float32 = false;  // Whether its float16 arithmetic is done in float32.
  absl::Status status;      // The first error that a Builder call has met.

  // The `base_name` of the top-level node that it is, or whose subgraph it is in.
  std::string top_level_name;
};

struct PartialGraph {
  explicit PartialGraph(const Graph& source)
      : graph{.name = source.name, .spaces = source.spaces}, growth(source) {}

  ValueId AddValue(Value value, ValueInfo value_info) {
    info.Add(std::move(value_info));
    return graph.values.Add(std::move(value));
  }

  bool IsKnown(ValueId value) const { return value && info[value].known; }

  // Whether all of `values` are known, apart from omitted ones.
  bool AreKnown(const Values& values) const {
    return std::ranges::all_of(values, [&](ValueId value) { return !value || IsKnown(value); });
  }

  Graph graph;
  IdVector<ValueId, ValueInfo> info;  // One for each of the graph's values.
  GrowthCounter growth;
  CurrentNode current;
};

// Maps each value of a source graph or subgraph to its value in the bound graph.
using ValueMap = IdVector<ValueId, ValueId>;

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_PARTIAL_GRAPH_H_
