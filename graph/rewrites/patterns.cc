#include "memfit/graph/rewrites/patterns.h"

#include <algorithm>
#include <cmath>

namespace memfit {
namespace {

// About how many nodes deep a matcher looks. No pattern is deeper, and the limit keeps a long chain
// from being walked again from each of its nodes.
constexpr int kMaxDepth = 5;

void CollectFactors(Builder& builder, ValueId value, int depth, Product& product);

bool CollectFactorsOfNode(Builder& builder, const Node& node, int depth, Product& product) {
  if (node.op->name == "Mul") {
    for (const ValueId input : node.inputs) CollectFactors(builder, input, depth + 1, product);
    return true;
  }
  const std::optional<double> divisor =
      node.op->name == "Div" ? builder.NumberIn(node.inputs[1]) : std::nullopt;
  if (!divisor) return false;
  product.factor /= *divisor;
  CollectFactors(builder, node.inputs[0], depth + 1, product);
  return true;
}

void CollectFactors(Builder& builder, ValueId value, int depth, Product& product) {
  if (const std::optional<double> number = builder.NumberIn(value)) {
    product.factor *= *number;
    return;
  }
  for (const std::string_view op : {"Mul", "Div"}) {
    const std::optional<Node> node =
        depth < kMaxDepth ? builder.SoleProducer(value, op) : std::nullopt;
    if (node && CollectFactorsOfNode(builder, *node, depth, product)) return;
  }
  product.terms.push_back(value);
}

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// Applies Mul, Add, Div by a number, or Pow with an exponent of 2 or 3.
std::optional<Cubic> Combine(std::string_view op, Cubic a, const Cubic& b) {
  if (op == "Mul") return Times(a, b);
  if (op == "Add") {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  }
  if (b != Cubic{b[0]}) return std::nullopt;
  if (op == "Div") return Times(a, {1 / b[0]});
  const std::optional<Cubic> square = Times(a, a);
  if (b[0] == 2 || !square) return square;
  return b[0] == 3 ? Times(*square, a) : std::nullopt;
}

// The relative error of a number that was written in half precision, and may have been cast since.
double HalfRoundingError(const Builder& builder, ValueId number) {
  const std::optional<Node> cast = builder.Producer(number, "Cast");
  const TypeSet types =
      SetOf(builder.type(number).dtype, builder.type(cast ? cast->inputs[0] : number).dtype);
  if ((types & SetOf(DType::kBFloat16)) != 0) return 0x1p-8;
  return (types & SetOf(DType::kFloat16)) != 0 ? 0x1p-11 : 0;
}

// Returns `value` as a polynomial of `x`, if it is one. Adds to `tolerance` the relative error of
// each fractional constant that was rounded to half precision.
std::optional<Cubic> AsCubic(Builder& builder, ValueId value, ValueId x, int depth,
                             double& tolerance) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = builder.NumberIn(value)) {
    if (*number != std::round(*number)) tolerance += HalfRoundingError(builder, value);
    return Cubic{*number};
  }
  if (depth > kMaxDepth) return std::nullopt;
  for (const std::string_view op : {"Add", "Mul", "Div", "Pow"}) {
    const std::optional<Node> node = builder.Producer(value, op);
    if (!node) continue;
    const std::optional<Cubic> a = AsCubic(builder, node->inputs[0], x, depth + 1, tolerance);
    const std::optional<Cubic> b =
        a ? AsCubic(builder, node->inputs[1], x, depth + 1, tolerance) : a;
    return b ? Combine(op, *a, *b) : b;
  }
  return std::nullopt;
}

}  // namespace

Product FactorsOf(Builder& builder, const Node& node) {
  Product product;
  CollectFactorsOfNode(builder, node, 0, product);
  return product;
}

Product FactorsOf(Builder& builder, ValueId value) {
  Product product;
  CollectFactors(builder, value, 0, product);
  return product;
}

Product WithoutScale(Builder& builder, ValueId value) {
  const Product product = FactorsOf(builder, value);
  const bool plain = product.terms.size() == 1 &&
                     std::isnormal(static_cast<float>(product.factor)) &&
                     builder.type(product.terms[0]) == builder.type(value);
  return plain ? product : Product{{value}};
}

bool IsPolynomial(Builder& builder, ValueId value, ValueId x, const Cubic& expected) {
  double tolerance = 5e-6;  // Exporters write constants such as 0.797885 with six digits.
  const std::optional<Cubic> found = AsCubic(builder, value, x, 0, tolerance);
  return found && std::ranges::equal(*found, expected, [&](double a, double b) {
           return std::abs(a - b) <= tolerance * std::abs(b);
         });
}

std::optional<std::pair<ValueId, double>> PlusNumber(Builder& builder, ValueId value) {
  const std::optional<Node> sum = builder.Producer(value, "Add");
  if (!sum) return std::nullopt;
  for (const int side : {0, 1}) {
    if (const std::optional<double> number = builder.NumberIn(sum->inputs[side])) {
      return std::pair(sum->inputs[1 - side], *number);
    }
  }
  return std::nullopt;
}

}  // namespace memfit
