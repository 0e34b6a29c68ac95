#include "memfit/graph/evaluator.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr int64_t kSmallBytes = 1024;

// Whether the node only gives a few elements another shape, which is not worth a kernel.
bool IsSmallReshape(const Graph& graph, const Node& node) {
  if (node.op->view == nullptr || node.outputs.size() != 1) return false;
  const TensorType &from = graph.values[node.inputs[0]].type,
                   &to = graph.values[node.outputs[0]].type;
  if (from.elements() != to.elements() || to.bytes() > kSmallBytes) return false;
  const std::optional<Layouts> viewed =
      node.op->view({node.attributes, from.shape, {DenseStrides(from.shape)}, {&to, 1}});
  return viewed && viewed->front().offset == 0 && IsRowMajor(to.shape, viewed->front().strides);
}

absl::StatusOr<std::vector<Literal>> Reshape(const Literal& from, const TensorType& type) {
  MEMFIT_ASSIGN_OR_RETURN(Literal to, Literal::Allocate(type));
  std::copy_n(from.data(), type.bytes(), to.data());
  return std::vector{std::move(to)};
}

}  // namespace

absl::StatusOr<Literal> Evaluator::Get(ValueId value) {
  if (graph_.values[value].constant || small_.contains(value)) return Fetch(value, {});
  IndexNewNodes();
  absl::flat_hash_map<ValueId, int> reads = {{value, 1}};
  Literals large;
  for (const NodeId id : NodesFor(value, reads)) {
    const Node& node = graph_.nodes[id];
    std::vector<std::optional<Literal>> arguments(node.inputs.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!node.inputs[i]) continue;
      MEMFIT_ASSIGN_OR_RETURN(arguments[i], Fetch(node.inputs[i], large));
      if (--reads[node.inputs[i]] == 0) large.erase(node.inputs[i]);
    }
    for (const ValueId output : node.outputs) MEMFIT_RETURN_IF_ERROR(CheckSize(output));
    const absl::StatusOr<std::vector<Literal>> results =
        IsSmallReshape(graph_, node) ? Reshape(*arguments[0], graph_.values[node.outputs[0]].type)
                                     : evaluate_(graph_, node, arguments);
    if (!results.ok()) return At(results.status(), Describe(graph_, node));
    for (size_t i = 0; i < results->size(); ++i) {
      const Literal& result = (*results)[i];
      (result.type().bytes() <= kSmallBytes ? small_ : large).emplace(node.outputs[i], result);
    }
  }
  return Fetch(value, large);
}

void Evaluator::IndexNewNodes() {
  producers_.resize(graph_.values.size());
  for (; nodes_indexed_ < graph_.nodes.size(); ++nodes_indexed_) {
    const NodeId id(nodes_indexed_);
    for (const ValueId output : graph_.nodes[id].outputs) producers_[output] = id;
  }
}

std::vector<NodeId> Evaluator::NodesFor(ValueId value,
                                        absl::flat_hash_map<ValueId, int>& reads) const {
  absl::flat_hash_set<NodeId> needed;
  for (std::vector<ValueId> pending = {value}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    const NodeId producer = producers_[next];
    if (!producer || small_.contains(next) || !needed.insert(producer).second) continue;
    for (const ValueId input : graph_.nodes[producer].inputs) {
      if (input && ++reads[input] == 1) pending.push_back(input);
    }
  }
  std::vector<NodeId> nodes(needed.begin(), needed.end());
  std::ranges::sort(nodes);
  return nodes;
}

absl::StatusOr<Literal> Evaluator::Fetch(ValueId value, const Literals& large) const {
  if (const ConstantPtr& constant = graph_.values[value].constant) {
    MEMFIT_RETURN_IF_ERROR(CheckSize(value));
    return At(Lend(constant), "constant '", graph_.values[value].name, "'");
  }
  const auto found = small_.find(value);
  return found != small_.end() ? found->second : large.at(value);
}

absl::Status Evaluator::CheckSize(ValueId value) const {
  const Value& info = graph_.values[value];
  if (info.type.bytes() <= max_bytes_) return absl::OkStatus();
  return Invalid("'", info.name, "' is ", ToString(info.type), ", above the limit of ",
                 FormatBytes(max_bytes_), " for a value that a shape depends on");
}

}  // namespace memfit
