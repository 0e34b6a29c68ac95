#include "memfit/graph/rewrites/product_patterns.h"

#include <ranges>
#include <vector>

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// Takes the nodes that finish a product off `value`, the last one first: the Add of a bias, and the
// Mul and the Cast that rescale integer sums. None of them depends on the row.
std::vector<Node> TakeEpilogue(const Builder& builder, ValueId& value) {
  std::vector<Node> epilogue;
  for (const std::string_view op : {"Add", "Mul", "Cast"}) {
    const std::optional<Node> node = builder.SoleProducer(value, op);
    if (!node || (op != "Cast" && builder.type(node->inputs[1]).rank() > 1) ||
        builder.type(node->inputs[0]).shape != builder.type(value).shape ||
        (op == "Cast" && builder.type(node->inputs[0]).dtype != DType::kInt32)) {
      continue;
    }
    value = node->inputs[0];
    epilogue.push_back(*node);
  }
  return epilogue;
}

}  // namespace

ValueId RecognizeFlattenedProduct(Builder& builder, const Node& node) {
  if (node.op->name != "Reshape") return {};
  ValueId result = node.inputs[0];
  std::vector<Node> epilogue = TakeEpilogue(builder, result);
  std::optional<Node> product;
  for (const std::string_view op : {"MatMul", "MixedMatMul", "QuantizedMatMul"}) {
    if (!product) product = builder.SoleProducer(result, op);
  }
  if (!product || !builder.Producer(product->inputs[0], "Reshape")) return {};
  const Shape b = builder.type(product->inputs[1]).shape;
  Shape shape = ReshapedTo(builder, node);
  if (b.size() != 2 || shape.empty() || shape.back() != b[1] ||
      builder.type(result).elements() == 0) {
    return {};
  }
  shape.back() = b[0];
  product->inputs[0] = builder.Reshape(product->inputs[0], shape);
  result = builder.Reissue(*std::move(product));
  for (Node& step : epilogue | std::views::reverse) {
    step.inputs[0] = result;
    result = builder.Emit(step.op->name, std::move(step.inputs), std::move(step.attributes));
  }
  return result;
}

}  // namespace memfit
