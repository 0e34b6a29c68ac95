#include "memfit/planner/schedule/fold.h"

#include <algorithm>
#include <ranges>

#include "memfit/graph/op.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

constexpr int64_t kMinAllowedGrowth = 1 << 20;
// A node that grows the constants by no more than this, as a shape or a bias does, is always
// folded.
constexpr int64_t kNegligibleBytes = 4096;

// The bytes that each value would take as a constant. Elements of 4 or 2 bits are packed by the
// kernels that multiply by them, but take a byte each on their way to being dequantised.
IdVector<ValueId, int64_t> BytesIfFolded(const Graph& graph) {
  IdVector<ValueId, int64_t> bytes;
  for (const Value& value : graph.values) bytes.Add(value.type.stored_bytes());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool is_view_of_unpacked =
        node.op->view != nullptr &&
        bytes[node.outputs[0]] > graph.values[node.outputs[0]].type.stored_bytes();
    if (node.op->dequantizes || is_view_of_unpacked)
      bytes[node.inputs[0]] = graph.values[node.inputs[0]].type.bytes();
  }
  return bytes;
}

// Which values are read only by views that are together no larger, as when weights are split.
// Folding all of those views frees the value, so none of them is growth.
IdVector<ValueId, uint8_t> SplitValues(const Graph& graph, IdVector<ValueId, int64_t> bytes,
                                       IdVector<ValueId, int> readers) {
  for (const Node& node : graph.nodes) {
    if (node.op->view == nullptr) continue;
    --readers[node.inputs[0]];
    for (const ValueId output : node.outputs) bytes[node.inputs[0]] -= bytes[output];
  }
  IdVector<ValueId, uint8_t> split;
  for (const ValueId id : graph.values.ids()) split.Add(readers[id] == 0 && bytes[id] >= 0);
  return split;
}

// The narrow weights of products, whose kernels need them as constants to pack, and the values that
// those are computed from.
IdVector<ValueId, uint8_t> PackedValues(const Graph& graph) {
  IdVector<ValueId, uint8_t> packed(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool feeds = std::ranges::any_of(node.outputs, [&](ValueId id) { return packed[id]; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] && (feeds || (node.op->flops != nullptr && node.op->InputAt(i).stored)))
        packed[node.inputs[i]] = true;
    }
  }
  return packed;
}

// Whether the node turns narrow weights into wider ones.
bool Widens(const Graph& graph, const Node& node) {
  if (node.inputs.empty() || !node.inputs[0]) return false;
  const DType from = graph.values[node.inputs[0]].type.dtype;
  const DType to = graph.values[node.outputs[0]].type.dtype;
  return IsSubByte(to) || (IsFloat(to) && from != DType::kBool && BitWidth(from) < BitWidth(to));
}

}  // namespace

Folding::Folding(const Graph& graph, const Target& target) : Folding(graph) {
  ReadScalars(graph, target);
}

Folding::Folding(const Graph& graph) : facts_(graph.values.size()) {
  int64_t share = 0, grown = 0;
  for (const ValueId id : graph.values.ids()) {
    facts_[id].constant = graph.values[id].constant != nullptr;
    if (facts_[id].constant) share += graph.values[id].type.stored_bytes() / 16;
  }
  const IdVector<ValueId, int64_t> bytes = BytesIfFolded(graph);
  // A constant stays in memory only if it has a reader that is not folded, so folding its last
  // reader frees its bytes.
  IdVector<ValueId, int> readers = ReaderCounts(graph);
  const IdVector<ValueId, uint8_t> split = SplitValues(graph, bytes, readers);
  const IdVector<ValueId, uint8_t> packed = PackedValues(graph);
  for (const Node& node : graph.nodes) {
    const auto is_constant = [&](ValueId input) { return !input || IsConstant(input); };
    if (!node.op->IsFoldable() || !std::ranges::all_of(node.inputs, is_constant)) continue;
    int64_t growth = 0;
    for (const ValueId output : node.outputs) growth += bytes[output];
    for (const ValueId input : node.inputs) {
      if (input && --readers[input] == 0) growth -= bytes[input];
    }
    if (node.op->view != nullptr && split[node.inputs[0]]) growth = 0;
    const int64_t allowed = Widens(graph, node) ? share : std::max(share, kMinAllowedGrowth);
    const bool fits = growth <= std::max(allowed - grown, kNegligibleBytes);
    if (fits || std::ranges::any_of(node.outputs, [&](ValueId id) { return packed[id]; })) {
      if (fits) grown += growth;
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
