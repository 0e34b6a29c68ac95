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
  // A node whose inputs are all constant is folded, unless that makes the model's constants grow by
  // more than a sixteenth or a mebibyte, whichever is more. Only single numbers are computed now.
  // With `widens`, float16 constants become float32 ones whatever their size: kernels pack only
  // constants, and only constants take in the scales that follow a convolution.
  Folding(const Graph& graph, const Target& target, bool widens = false);

  bool IsConstant(ValueId value) const { return facts_.contains(value) && facts_[value].constant; }
  bool IsFolded(const Node& node) const { return IsConstant(node.outputs[0]); }

  // CallFor, with the constants marked.
  Call Describe(const Graph& graph, std::span<const Node* const> nodes,
                std::vector<ValueId>& inputs) const;

 private:
  struct Facts {
    bool constant = false;
    std::optional<double> scalar;
  };

  void FindConstants(const Graph& graph, bool widens);
  void ReadScalars(const Graph& graph, const Target& target);

  IdVector<ValueId, Facts> facts_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SCHEDULE_FOLD_H_
