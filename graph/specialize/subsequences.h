// Gives each random node of a bound graph its own subsequence of the generator's numbers.
#ifndef MEMFIT_GRAPH_SPECIALIZE_SUBSEQUENCES_H_
#define MEMFIT_GRAPH_SPECIALIZE_SUBSEQUENCES_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

// A subsequence follows from the names of the source node's output and of the top-level node's that
// holds it, and from how often that node has been bound before, as in a loop. It is therefore the
// same for every target and set of passes, and differs between a graph and its deferred graph.
class Subsequences {
 public:
  // Sets the attribute `subsequence` of a node that is emitted for `source`, if it needs one and
  // has none. The names do not count for a node with a `seed`, so equal seeds give equal numbers.
  void Assign(const CurrentNode& source, Node& node);

 private:
  absl::flat_hash_map<uint64_t, uint64_t> counts_;  // By the hash of the two names.
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_SUBSEQUENCES_H_
