// Broadcasting before opset 7, which can line the second operand up with any axis of the first.
#ifndef MEMFIT_GRAPH_OPS_LEGACY_BROADCAST_H_
#define MEMFIT_GRAPH_OPS_LEGACY_BROADCAST_H_

#include "memfit/graph/op.h"

namespace memfit {

// An Op::upgrade hook that replaces the attributes `broadcast` and `axis` of a binary op.
absl::Status UpgradeBroadcast(const OnnxOrigin& origin, Node& node, Graph& graph);

// PRelu's Op::upgrade hook. Before opset 7 the slope's first axis lines up with the channels.
absl::Status UpgradeSlope(const OnnxOrigin& origin, Node& node, Graph& graph);

// The op that both hooks insert, because ranks are not known while a file is read.
// AlignAxes(X, like) appends axes of extent 1 to X, until NumPy's rules line its first axis up with
// `axis` of `like`.
Op AlignAxesOp();

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_LEGACY_BROADCAST_H_
