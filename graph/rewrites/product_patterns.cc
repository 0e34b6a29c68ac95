#include "memfit/graph/rewrites/product_patterns.h"

#include "memfit/graph/ops/inference.h"

namespace memfit {

ValueId RecognizeFlattenedProduct(Builder& builder, const Node& node) {
  if (node.op->name != "Reshape") return {};
  const std::optional<Node> sum = builder.SoleProducer(node.inputs[0], "Add");
  if (sum && builder.type(sum->inputs[1]).rank() > 1) return {};
  const ValueId result = sum ? sum->inputs[0] : node.inputs[0];
  std::optional<Node> product = builder.SoleProducer(result, "MatMul");
  if (!product || !builder.Producer(product->inputs[0], "Reshape")) return {};
  const Shape b = builder.type(product->inputs[1]).shape;
  Shape shape = ReshapedTo(builder, node);
  if (b.size() != 2 || shape.empty() || shape.back() != b[1] ||
      builder.type(result).elements() == 0 ||
      builder.type(result) != builder.type(node.inputs[0])) {
    return {};
  }
  shape.back() = b[0];
  product->inputs[0] = builder.Reshape(product->inputs[0], shape);
  const ValueId value = builder.Reissue(*std::move(product));
  return sum ? builder.Emit("Add", {value, sum->inputs[1]}) : value;
}

}  // namespace memfit
