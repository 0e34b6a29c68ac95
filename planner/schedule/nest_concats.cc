#include "memfit/planner/schedule/nest_concats.h"

#include <algorithm>

namespace memfit {

void NestConcats(Schedule& schedule) {
  // The latest Concat with each first input, as it was before rewriting.
  absl::flat_hash_map<ValueId, Node> latest;
  for (const Group& group : schedule.groups) {
    Node& concat = schedule.graph.nodes[group[0]];
    if (concat.op != &ConcatOp() || group.size() > 1) continue;
    const Node earlier = std::exchange(latest[concat.inputs[0]], concat);
    const size_t shared = earlier.inputs.size();
    if (shared == 0 || shared >= concat.inputs.size() || earlier.attributes != concat.attributes ||
        !std::equal(earlier.inputs.begin(), earlier.inputs.end(), concat.inputs.begin()) ||
        schedule.graph.values[earlier.outputs[0]].space !=
            schedule.graph.values[concat.outputs[0]].space) {
      continue;
    }
    concat.inputs.erase(concat.inputs.begin() + 1, concat.inputs.begin() + shared);
    concat.inputs[0] = earlier.outputs[0];
  }
}

}  // namespace memfit
