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
  // the model's constants by more than a sixteenth or 1 MiB, whichever is more. The constructor
  // computes only the one-element constants that steps read, which kernels may embed. With
  // `widens`, casts of float16 constants to float32 are folded whatever their size, because kernels
  // pack only constant weights, and only constant weights can absorb the scales that follow a
  // convolution.
  Folding(const Graph& graph, const Target& target, bool widens = false);

  // Like the above, but computes nothing, so Describe gives no scalars.
  Folding(const Graph& graph, bool widens);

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
