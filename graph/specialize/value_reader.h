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
    Values requests;
    Values supplied;  // A stack: the next read takes the last one.
  };

  // `partial` must outlive this.
  ValueReader(const PartialGraph& partial, EvaluateNode evaluate);

  absl::StatusOr<Literal> Read(ValueId value);

  // The values that could not be read since the last TakeRequests, in order.
  bool has_requests() const { return !pending_.requests.empty(); }
  Values TakeRequests() { return std::exchange(pending_.requests, {}); }

  // Makes the known ones among `values` the results of the next reads of unknown values, in order.
  void Supply(std::span<const ValueId> values);
  void DropSupplied() { pending_.supplied.clear(); }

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
