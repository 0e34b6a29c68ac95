// Common subexpression elimination for constants, and for nodes that read only constants. Exporters
// repeat the same arithmetic on shapes in every layer, and it makes up most of their nodes.
#ifndef MEMFIT_GRAPH_SPECIALIZE_CSE_H_
#define MEMFIT_GRAPH_SPECIALIZE_CSE_H_

#include <cstddef>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

// Nothing is shared in a graph of several spaces, where equal values may be in different ones.
class Cse {
 public:
  // `partial` must outlive this.
  explicit Cse(PartialGraph& partial) : partial_(partial) {}

  // Adds the constant `value` to the graph, or returns an earlier one with the same IdentityOf.
  ValueId AddConstant(Value value);

  // Whether a node that reads `inputs` may share its results with an equal node.
  bool AppliesTo(const Values& inputs) const { return IsEnabled() && partial_.AreKnown(inputs); }

  // Returns the results of a recorded node that has the op, attributes and output count of `node`
  // and reads `inputs`, or null. The pointer is valid until the next Record.
  const Values* Find(const Node& node, const Values& inputs) const;
  void Record(const Node& node, Values inputs, Values results);

 private:
  struct Entry {
    const Op* op;
    Attributes attributes;
    size_t output_count;
    Values inputs, results;
  };

  bool IsEnabled() const { return partial_.graph.spaces.size() == 1; }

  PartialGraph& partial_;
  absl::flat_hash_map<std::string, ValueId> constants_;
  // Keyed by hash, so that a lookup copies no attributes. Of nodes that collide, the first is kept.
  absl::flat_hash_map<size_t, Entry> nodes_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_CSE_H_
