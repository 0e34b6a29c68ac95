#include "memfit/graph/specialize/limits.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr int64_t kRation = 1 << 28;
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
  // What is only picked from is at most copied, to be loaded.
  if (node.op->view != nullptr || node.op->name.starts_with("Gather"))
    cost -= type(node.inputs[0]).bytes() * (1 / 4.0 - 1 / 256.0);
  return cost;
}

}  // namespace

double FlopsOf(const Graph& graph, const Node& node) {
  const auto input = [&](int i) -> const TensorType& { return graph.values[node.inputs[i]].type; };
  const TensorType& output = graph.values[node.outputs[0]].type;
  const double results = output.elements();
  const std::string_view op = node.op->name;
  if (results == 0) return 0;
  if (op == "MatMul") return 2 * results * input(0).shape.back();
  if (op == "Attend") return 2 * (results + input(0).elements()) * input(1).shape.back();
  if (op == "Conv" || op == "ConvTranspose") {
    return 2 * (op == "Conv" ? results : input(0).elements()) *
           ElementCount(std::span(input(1).shape).subspan(1));
  }
  return node.op->elementwise ? results : 0;
}

EvaluateNode WithWorkLimit(EvaluateNode evaluate) {
  return [evaluate = std::move(evaluate), left = double{kRation}](
             const Graph& graph, const Node& node,
             Arguments arguments) mutable -> absl::StatusOr<std::vector<Literal>> {
    const double cost = CostOf(graph, node);
    if (cost > left) {
      return Invalid("computing the values that shapes depend on takes more than the limit of ",
                     kRation, " operations");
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
  }
  return std::max<int64_t>(node.outputs.size(), 1) + bytes / kBytesPerNode;
}

int64_t GrowthLimit(const Graph& source) {
  return kFreeGrowth + kGrowthPerNode * std::ssize(source.nodes);
}

}  // namespace memfit
