#include "memfit/planner/analysis/enclosing_concats.h"

#include <ranges>

#include "memfit/graph/op.h"

namespace memfit {

IdVector<ValueId, ValueId> EnclosingConcats(const Plan& plan) {
  IdVector<ValueId, ValueId> concats;
  for (const ValueId value : plan.graph.values.ids()) concats.Add(value);
  for (const Node& node : plan.graph.nodes | std::views::reverse) {
    if (node.op != &ConcatOp() && node.op != &CopyOp()) continue;
    const ValueId result = node.outputs[0];
    for (const ValueId part : node.inputs) {
      if (plan.placements[part].storage == plan.placements[result].storage)
        concats[part] = concats[result];
    }
  }
  return concats;
}

}  // namespace memfit
