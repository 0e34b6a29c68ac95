#include "memfit/planner/schedule/fold.h"

#include <algorithm>

#include "memfit/graph/op.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

constexpr int64_t kMinAllowedGrowth = 1 << 20;
// A node that grows the constants by no more than this, as a shape or a bias does, is always
// folded.
constexpr int64_t kNegligibleBytes = 4096;

}  // namespace

Folding::Folding(const Graph& graph, const Target& target) : Folding(graph) {
  ReadScalars(graph, target);
}

Folding::Folding(const Graph& graph) : facts_(graph.values.size()) {
  int64_t allowed_growth = 0;
  for (const ValueId id : graph.values.ids()) {
    facts_[id].constant = graph.values[id].constant != nullptr;
    if (facts_[id].constant) allowed_growth += graph.values[id].type.stored_bytes() / 16;
  }
  allowed_growth = std::max(allowed_growth, kMinAllowedGrowth);
  // A constant stays in memory only if it has a reader that is not folded, so folding its last
  // reader frees its bytes.
  IdVector<ValueId, int> readers = ReaderCounts(graph);
  for (const Node& node : graph.nodes) {
    const auto is_constant = [&](ValueId input) { return !input || IsConstant(input); };
    if (node.op == &OpaqueOp() || !std::ranges::all_of(node.inputs, is_constant)) continue;
    int64_t growth = 0;
    for (const ValueId output : node.outputs) growth += graph.values[output].type.stored_bytes();
    for (const ValueId input : node.inputs) {
      if (input && --readers[input] == 0) growth -= graph.values[input].type.stored_bytes();
    }
    if (growth <= std::max(allowed_growth, kNegligibleBytes)) {
      allowed_growth -= growth;
      for (const ValueId output : node.outputs) facts_[output].constant = true;
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input) ++readers[input];
    }
  }
}

void Folding::ReadScalars(const Graph& graph, const Target& target) {
  Evaluator evaluator(graph, WithWorkLimit(target.evaluator()), kMinAllowedGrowth);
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
