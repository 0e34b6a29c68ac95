// Reads the elements of the values that shapes depend on, such as the shape input of a Reshape,
// while a graph is being bound.
#ifndef MEMFIT_GRAPH_SPECIALIZE_VALUE_READER_H_
#define MEMFIT_GRAPH_SPECIALIZE_VALUE_READER_H_

#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "memfit/graph/evaluator.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

// A value that depends on constants alone is computed. Any other value is a "shape input" of the
// deferred graph (see deferred_graph.h): reading it fails, and the reader records the request. When
// the deferred graph is bound during a run, the same reads are served from the supplied values.
class ValueReader {
 public:
  struct Pending {
    Values requests;             // The values that could not be read, in order.
    Values supplied;             // A stack: the next read takes the last one.
    Values kept, supplied_kept;  // The same for Keep.
  };

  // `partial` must outlive this.
  ValueReader(const PartialGraph& partial, EvaluateNode evaluate);

  absl::StatusOr<Literal> Read(ValueId value);

  // Makes the known ones among `values` the results of the next reads of unknown values, in order.
  void Supply(std::span<const ValueId> values);

  // Returns the next of the values from SupplyKept if there is one, and otherwise records `value`.
  ValueId Keep(ValueId value);
  void SupplyKept(std::span<const ValueId> values);

  // Replaces the requests and the supplied values, and returns the old ones. A trial binding sets
  // them aside, so that its reads are neither requested nor served.
  Pending Exchange(Pending pending) { return std::exchange(pending_, std::move(pending)); }

 private:
  const PartialGraph& partial_;
  Evaluator evaluator_;
  Pending pending_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_VALUE_READER_H_
