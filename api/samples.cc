#include "memfit/api/samples.h"

#include <algorithm>
#include <optional>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/deferred_graph.h"

namespace memfit {
namespace {

// Returns, for each value whose elements are used as indices, the extent of the axis that they
// index. If they pass through arithmetic first, the limit is 1, since only the index 0 is likely to
// be safe.
IdVector<ValueId, std::optional<int64_t>> IndexLimits(const Plan& plan) {
  const Graph& graph = plan.graph;
  IdVector<ValueId, std::optional<int64_t>> limits(graph.values.size());
  // How a deferred graph uses its inputs is not known yet, so they get the safest limit.
  for (const int slot :
       plan.deferred_graph ? plan.deferred_graph->tensor_slots : std::vector<int>()) {
    const int inputs = graph.inputs.size();
    limits[slot < inputs ? graph.inputs[slot] : graph.outputs[slot - inputs].value] = 1;
  }
  for (const Node& node : graph.nodes | std::views::reverse) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      std::optional<int64_t> limit;
      if (node.op->InputAt(i).indexes) {
        const Shape& data = graph.values[node.inputs[0]].type.shape;
        limit = node.attributes.Has("axis") ? data[node.attributes.Int("axis")] : 1;
      } else if (node.op->has_bodies) {
        limit = 1;
      } else if (node.op->view != nullptr || node.op->elementwise) {
        limit = limits[node.outputs[0]];
        if (limit && node.inputs.size() > 1 && node.op->elementwise) limit = 1;
      }
      if (limit && node.inputs[i])
        limits[node.inputs[i]] = std::min(*limit, limits[node.inputs[i]].value_or(*limit));
    }
  }
  return limits;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> SampleInputs(const Plan& plan) {
  const IdVector<ValueId, std::optional<int64_t>> limits = IndexLimits(plan);
  std::vector<Tensor> tensors;
  for (const ValueId input : std::span(plan.graph.inputs).first(plan.source->fed_count())) {
    const TensorType& type = plan.graph.values[input].type;
    Seeded seeded{.seed = tensors.size(), .low = IsFloat(type.dtype) ? -1.0 : 1.0, .high = 1};
    if (limits[input] && !IsFloat(type.dtype)) {
      const int64_t largest = type.dtype == DType::kBool
                                  ? 2
                                  : int64_t{1} << std::min<int64_t>(BitWidth(type.dtype) - 1, 40);
      seeded.low = 0;
      seeded.high = std::min(*limits[input], largest);
    }
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, At(Load({type, seeded}), "input '",
                                                      plan.graph.values[input].name, "'"));
    tensors.push_back(Tensor::Share(literal));
  }
  return tensors;
}

}  // namespace memfit
