// The families of ONNX's rarer ops, all of which are expanded into others. Each is defined in the
// file of its name.
#ifndef MEMFIT_GRAPH_OPS_DERIVED_FAMILIES_H_
#define MEMFIT_GRAPH_OPS_DERIVED_FAMILIES_H_

#include <vector>

#include "memfit/graph/op.h"

namespace memfit {

[[gnu::cold]] std::vector<Op> FlexAttentionOps();
[[gnu::cold]] std::vector<Op> GgufOps();
[[gnu::cold]] std::vector<Op> LayerOps();
[[gnu::cold]] std::vector<Op> LinearAttentionOps();
[[gnu::cold]] std::vector<Op> NGramOps();
[[gnu::cold]] std::vector<Op> OptionalOps();
[[gnu::cold]] std::vector<Op> PackingOps();
[[gnu::cold]] std::vector<Op> PositionOps();

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_DERIVED_FAMILIES_H_
