// The graphs that a node holds as attributes, such as the branches of an If.
#ifndef MEMFIT_GRAPH_BODIES_H_
#define MEMFIT_GRAPH_BODIES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/op.h"

namespace memfit {

// Returns the attributes that are graphs, in the order of their names.
std::vector<GraphPtr> BodiesOf(const Attributes& attributes);

struct Signature {
  friend bool operator==(const Signature&, const Signature&) = default;

  Types inputs, outputs;
};

// Returns the types that a valid body of a bound node declares for its inputs and outputs. Fails
// if one is missing or has a symbol.
absl::StatusOr<Signature> SignatureOf(const Graph& body);

// The bound forms of control flow that depends on data, which are defined in ops/flow/.
const Op& BranchOp();
const Op& RepeatOp();

}  // namespace memfit

#endif  // MEMFIT_GRAPH_BODIES_H_
