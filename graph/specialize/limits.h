// Limits on the work of binding a graph, so that a small file cannot ask for unbounded time or
// memory through loops, function calls or arithmetic on constants.
#ifndef MEMFIT_GRAPH_SPECIALIZE_LIMITS_H_
#define MEMFIT_GRAPH_SPECIALIZE_LIMITS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "memfit/graph/evaluator.h"
#include "memfit/graph/op.h"

namespace memfit {

// Wraps `evaluate` so that all its calls together may cost at most 2^28: one for each operation,
// and one for each four bytes read or written. A node that costs more than is left is an error.
EvaluateNode WithWorkLimit(EvaluateNode evaluate);

// The most nodes that any graph may have, with its functions inlined and its loops unrolled.
inline constexpr int kMaxNodes = 4'000'000;

// A graph's size is counted in nodes. Names and lists count as one more node per this many bytes.
inline constexpr int64_t kBytesPerNode = 256;

// The memory that a copy of `node` takes, as a number of ordinary nodes.
int64_t SizeInNodes(const Node& node);

// Counts how large inlining, unrolling and expanding have made a graph. The limit grows with the
// size of the source graph, up to kMaxNodes.
class GrowthCounter {
 public:
  explicit GrowthCounter(const Graph& source);

  // Adds to the count, and fails if it is then above the limit.
  absl::Status Add(int64_t nodes);

 private:
  int64_t limit_;
  int64_t nodes_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_LIMITS_H_
