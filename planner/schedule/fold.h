// Constant folding: decides which values are computed once, when a plan is prepared, and not in
// every run. The later passes give folded nodes no step.
#ifndef MEMFIT_PLANNER_SCHEDULE_FOLD_H_
#define MEMFIT_PLANNER_SCHEDULE_FOLD_H_

#include <optional>

#include "memfit/graph/graph.h"
#include "memfit/planner/call.h"
#include "memfit/planner/target.h"

namespace memfit {

class Folding {
 public:
  // A node whose inputs are all constant is folded, unless the folded results together would grow
  // the model's constants by more than a sixteenth or 1 MiB, whichever is more. A node that widens
  // narrow weights gets only the sixteenth. The constructor computes only the one-element constants
  // that steps read, which kernels may embed.
  Folding(const Graph& graph, const Target& target);

  // Like the above, but computes nothing, so Describe gives no scalars.
  explicit Folding(const Graph& graph);

  // Whether `value` is a constant or is folded. False for a value added to the graph later.
  bool IsConstant(ValueId value) const { return facts_.contains(value) && facts_[value].constant; }
  bool IsFolded(const Node& node) const { return IsConstant(node.outputs[0]); }

  // Like CallFor (call.h), but marks the constant inputs and gives their scalar values.
  Call Describe(const Graph& graph, std::span<const Node* const> nodes,
                std::vector<ValueId>& inputs) const;

 private:
  struct Facts {
    bool constant = false;
    std::optional<double> scalar;
  };

  void ReadScalars(const Graph& graph, const Target& target);

  IdVector<ValueId, Facts> facts_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_FOLD_H_
