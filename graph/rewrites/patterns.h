// Reads the arithmetic that exporters write an op out as, for the `recognize` hooks.
#ifndef MEMFIT_GRAPH_REWRITES_PATTERNS_H_
#define MEMFIT_GRAPH_REWRITES_PATTERNS_H_

#include <array>
#include <optional>
#include <string_view>

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// `factor` times the product of `terms`.
struct Product {
  Values terms;
  double factor = 1;
};

// Takes apart a node or a value, through the products and the divisions by numbers that nothing
// else reads. Any other node has no terms, and any other value is its own.
Product FactorsOf(Builder& builder, const Node& node);
Product FactorsOf(Builder& builder, ValueId value);

// The same for numbers alone, so that there is one term.
Product WithoutScale(Builder& builder, ValueId value);

// From the constant term up.
using Cubic = std::array<double, 4>;

// Whether `value` is that polynomial of `x`, to the precision that people write constants with.
bool IsPolynomial(Builder& builder, ValueId value, ValueId x, const Cubic& expected);

// The other operand and the number, if `value` is the sum of something and a number.
std::optional<std::pair<ValueId, double>> PlusNumber(Builder& builder, ValueId value);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_PATTERNS_H_
