#include "memfit/planner/schedule/fold.h"

#include <algorithm>

#include "memfit/graph/op.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

constexpr int64_t kLeastAllowance = 1 << 20;
// Growth that is never worth a step, such as that of a shape or a bias.
constexpr int64_t kNegligibleBytes = 4096;

bool IsWidening(const Graph& graph, const Node& node) {
  return node.op->elementwise && node.inputs.size() == 1 &&
         graph.values[node.inputs[0]].type.dtype == DType::kFloat16 &&
         graph.values[node.outputs[0]].type.dtype == DType::kFloat32;
}

}  // namespace

Folding::Folding(const Graph& graph, const Target& target, bool widens)
    : facts_(graph.values.size()) {
  FindConstants(graph, widens);
  ReadScalars(graph, target);
}

void Folding::FindConstants(const Graph& graph, bool widens) {
  int64_t allowance = 0;
  for (const ValueId id : graph.values.ids()) {
    facts_[id].constant = graph.values[id].constant != nullptr;
    if (facts_[id].constant) allowance += graph.values[id].type.bytes() / 16;
  }
  allowance = std::max(allowance, kLeastAllowance);
  // A constant is held for as long as it has a reader that is not folded.
  IdVector<ValueId, int> readers = ReaderCounts(graph);
  for (const Node& node : graph.nodes) {
    const auto is_fixed = [&](ValueId input) { return !input || IsConstant(input); };
    if (node.op == &OpaqueOp() || !std::ranges::all_of(node.inputs, is_fixed)) continue;
    int64_t growth = 0;
    for (const ValueId output : node.outputs) growth += graph.values[output].type.bytes();
    for (const ValueId input : node.inputs) {
      if (input && --readers[input] == 0) growth -= graph.values[input].type.bytes();
    }
    if (widens && IsWidening(graph, node)) growth = 0;
    if (growth <= std::max(allowance, kNegligibleBytes)) {
      allowance -= growth;
      for (const ValueId output : node.outputs) facts_[output].constant = true;
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input) ++readers[input];
    }
  }
}

void Folding::ReadScalars(const Graph& graph, const Target& target) {
  Evaluator evaluator(graph, WithWorkLimit(target.evaluator()), kLeastAllowance);
  for (const Node& node : graph.nodes) {
    if (IsFolded(node)) continue;
    for (const ValueId input : node.inputs) {
      if (!IsConstant(input) || graph.values[input].type.elements() != 1 || facts_[input].scalar)
        continue;
      // A failure here only rules out a faster kernel. It is reported when the plan is prepared.
      const absl::StatusOr<Literal> literal = evaluator.Get(input);
      if (literal.ok()) facts_[input].scalar = literal->As<double>()[0];
    }
  }
}

Call Folding::Describe(const Graph& graph, std::span<const Node* const> nodes,
                       std::vector<ValueId>& inputs) const {
  inputs.clear();
  Call call = CallFor(graph, nodes, &inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsConstant(inputs[i])) continue;
    call.inputs[i]->constant = true;
    call.inputs[i]->scalar = facts_[inputs[i]].scalar;
  }
  return call;
}

}  // namespace memfit
