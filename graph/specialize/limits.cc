#include "memfit/graph/specialize/limits.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr int64_t kMaxEvaluationCost = 1 << 28;
constexpr int64_t kFreeGrowth = 1'000'000, kGrowthPerNode = 16;

double CostOf(const Graph& graph, const Node& node) {
  const auto type = [&](ValueId value) -> const TensorType& { return graph.values[value].type; };
  double cost = FlopsOf(graph, node);
  if (cost == 0 && node.attributes.Has("kernel_shape")) {
    double window = 1;
    for (const int64_t extent : node.attributes.List("kernel_shape")) window *= extent;
    cost = window * type(node.outputs[0]).elements();
  }
  for (const Values* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) cost += value ? type(value).bytes() / 4.0 : 0;
  }
  // A view or a gather does not visit all of its first input, which at most has to be loaded.
  if (node.op->view != nullptr || node.op->gathers)
    cost -= type(node.inputs[0]).bytes() * (1 / 4.0 - 1 / 256.0);
  return cost;
}

}  // namespace

EvaluateNode WithWorkLimit(EvaluateNode evaluate) {
  return [evaluate = std::move(evaluate), left = double{kMaxEvaluationCost}](
             const Graph& graph, const Node& node,
             Arguments arguments) mutable -> absl::StatusOr<std::vector<Literal>> {
    const double cost = CostOf(graph, node);
    if (cost > left) {
      return Invalid("computing the values that shapes depend on takes more than the limit of ",
                     kMaxEvaluationCost, " operations");
    }
    left -= cost;
    return evaluate(graph, node, arguments);
  };
}

int64_t SizeInNodes(const Node& node) {
  int64_t bytes = node.name.size() + sizeof(ValueId) * node.inputs.size() +
                  sizeof(Workspace) * node.workspaces.size();
  for (const auto& [name, value] : node.attributes) {
    if (const auto* text = std::get_if<std::string>(&value)) bytes += text->size();
    if (const auto* list = std::get_if<Ints>(&value)) bytes += sizeof(int64_t) * list->size();
    if (const auto* list = std::get_if<Floats>(&value)) bytes += sizeof(float) * list->size();
    if (const auto* list = std::get_if<Strings>(&value)) {
      for (const std::string& text : *list) bytes += sizeof(std::string) + text.size();
    }
  }
  return std::max<int64_t>(node.outputs.size(), 1) + bytes / kBytesPerNode;
}

GrowthCounter::GrowthCounter(const Graph& source)
    : limit_(
          std::min<int64_t>(kFreeGrowth + kGrowthPerNode * std::ssize(source.nodes), kMaxNodes)) {}

absl::Status GrowthCounter::Add(int64_t nodes) {
  nodes_ += nodes;
  return nodes_ <= limit_ ? absl::OkStatus()
                          : Invalid("the graph grows past the limit of ", limit_, " nodes");
}

}  // namespace memfit
