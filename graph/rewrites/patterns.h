// Matchers for products, sums and polynomials. The `recognize` hooks use them to find an op that an
// exporter has written out as arithmetic.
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

// Factorises a node or a value, looking through each Mul, and each Div by a number, whose result
// has no other reader. Any other node gives no terms, and any other value is its own single term.
Product FactorsOf(Builder& builder, const Node& node);
Product FactorsOf(Builder& builder, ValueId value);

// Splits `value` into exactly one term and a constant factor, which is 1 if it has no such form.
Product WithoutScale(Builder& builder, ValueId value);

// The coefficients of a polynomial, from the constant term up.
using Cubic = std::array<double, 4>;

// Whether `value` is that polynomial of `x`, to the precision that people write constants with.
bool IsPolynomial(Builder& builder, ValueId value, ValueId x, const Cubic& expected);

// The other operand and the number, if `value` is the sum of something and a number.
std::optional<std::pair<ValueId, double>> PlusNumber(Builder& builder, ValueId value);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_REWRITES_PATTERNS_H_
