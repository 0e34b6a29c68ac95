// Multi-head attention on tensors of [batch, heads, length, size]. The expansions of ONNX's and
// ONNX Runtime's attention ops share it.
#ifndef MEMFIT_GRAPH_OPS_HEADS_H_
#define MEMFIT_GRAPH_OPS_HEADS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Returns `value` as [batch, heads, length, size]. It has that shape already, or is [batch, length,
// heads * size], with the number of heads in the attribute `count`.
absl::StatusOr<ValueId> SplitHeads(Builder& builder, ValueId value, const Attributes& attributes,
                                   std::string_view count);

// Turns [batch, heads, length, size] into [batch, length, heads * size].
ValueId MergeHeads(Builder& builder, ValueId value);

// The operands of an attention, each of rank 4. The keys and values may have fewer heads.
struct Heads {
  ValueId query, key, value;
};

// Checks that the operands fit together, and returns [batch, heads, queries, keys].
absl::StatusOr<Shape> ShapeOfScores(const Builder& builder, const Heads& heads);

// The masks of an attention: a bias to add to the scores, and bools that say which keys are
// visible. Each may be absent.
struct Masks {
  ValueId bias, visible;
  std::optional<int64_t> causal;  // Query i sees the keys up to i plus this.
};

// A type that holds positions up to `largest` exactly. It is a float, which the tuned kernels
// compare.
inline DType PositionType(int64_t largest) {
  return largest < 1 << 24 ? DType::kFloat32 : DType::kFloat64;
}

// Hides the keys for which the op `comparison` of their `positions` and `bound` is false.
void KeepKeys(Builder& builder, ValueId positions, std::string_view comparison, ValueId bound,
              Masks& masks);

struct Scoring {
  std::optional<double> scale;      // By default, one over the square root of a head's size.
  float cap = 0;                    // If positive, the scores become cap * tanh(scores / cap).
  bool in_float64 = false;          // Whether the softmax is computed in float64.
  bool keeps_scores = false;        // Whether the caller reads Attended::scores.
  bool zeroes_masked_rows = false;  // Whether a query that sees no key gives zeros, not NaN.
};

struct Attended {
  ValueId result;
  // The scores after the scale, after the cap, after the masks and after the softmax.
  std::array<ValueId, 4> scores;
};

// Emits the attention of operands that have passed ShapeOfScores, as an Attend if that can express
// it.
Attended AttendByHead(Builder& builder, const Heads& heads, const Masks& masks,
                      const Scoring& scoring);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_HEADS_H_
