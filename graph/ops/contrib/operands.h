// Helpers for reading the inputs and attributes of ONNX Runtime's ops.
#ifndef MEMFIT_GRAPH_OPS_CONTRIB_OPERANDS_H_
#define MEMFIT_GRAPH_OPS_CONTRIB_OPERANDS_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/graph/ops/heads.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {

// Refuses a node that has one of these inputs, or one of these integer attributes other than zero.
absl::Status RefuseFeatures(const Node& node, std::initializer_list<std::string_view> names);

// Checks the shape of an input, if the node has it.
absl::Status CheckInputShape(const Builder& builder, const Node& node, int input,
                             const Shape& expected);

// Adds the node's input `input`, if it has it, to `x`. It must be a vector as long as x's rows.
absl::StatusOr<ValueId> AddRowBias(Builder& builder, ValueId x, const Node& node, int input);

// Emits the view of the range [begin, end) of an axis.
ValueId SliceRange(Builder& builder, ValueId value, int64_t axis, int64_t begin, int64_t end);

// Splits the last axis of `packed` into views of the three `widths`, which must add up to it.
Heads SplitQkv(Builder& builder, ValueId packed, const Ints& widths);

// The Scoring of an attention whose attribute `scale` is zero for the default.
Scoring ScaledScoring(const Attributes& attributes);

// Checks an attention_bias against scores of [batch, heads, queries, keys].
absl::Status CheckAttentionBias(const TensorType& bias, const Shape& scores);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_CONTRIB_OPERANDS_H_
