// Computes the values of a bound graph that depend on constants alone, for shape inference and for
// constant folding.
#ifndef MEMFIT_GRAPH_EVALUATOR_H_
#define MEMFIT_GRAPH_EVALUATOR_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/tensor/literal.h"

namespace memfit {

// The values of a node's inputs, with nullopt for an omitted one.
using Arguments = std::span<const std::optional<Literal>>;

// Runs one node on the host.
using EvaluateNode =
    std::function<absl::StatusOr<std::vector<Literal>>(const Graph&, const Node&, Arguments)>;

// Evaluates values on demand. It caches only small results, so no more than one weight and the
// values that it is made from are in memory at a time. Not thread-safe.
class Evaluator {
 public:
  // `graph` must outlive this. It may grow between calls. No value above `max_bytes` is computed.
  Evaluator(const Graph& graph, EvaluateNode evaluate, int64_t max_bytes = kMaxTensorBytes)
      : graph_(graph), evaluate_(std::move(evaluate)), max_bytes_(max_bytes) {}

  // Returns the elements of `value`, which must not depend on a graph input.
  absl::StatusOr<Literal> Get(ValueId value);

 private:
  using Literals = absl::flat_hash_map<ValueId, Literal>;

  void IndexNewNodes();
  // Returns the nodes that have to run to compute `value`, in order, and counts in `reads` how
  // often they read each value.
  std::vector<NodeId> NodesFor(ValueId value, absl::flat_hash_map<ValueId, int>& reads) const;
  absl::StatusOr<Literal> Fetch(ValueId value, const Literals& large) const;
  absl::Status CheckSize(ValueId value) const;

  const Graph& graph_;
  EvaluateNode evaluate_;
  int64_t max_bytes_;
  IdVector<ValueId, NodeId> producers_;
  int32_t nodes_indexed_ = 0;
  Literals small_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_EVALUATOR_H_
