// Helpers for writing op definitions: signatures, shape inference, expansions and upgrades.
#ifndef MEMFIT_GRAPH_OPS_INFERENCE_H_
#define MEMFIT_GRAPH_OPS_INFERENCE_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/builder.h"

namespace memfit {

inline InputSpec OptionalInput(std::string_view name, TypeSet types = 0) {
  return {name, Arity::kOptional, types};
}

inline InputSpec TypedInput(std::string_view name, TypeSet types) {
  return {name, Arity::kOne, types};
}

inline InputSpec IndicesInput(TypeSet types = kIndices) {
  return {.name = "indices", .types = types, .indexes = true};
}

template <typename Kind>
AttributeSpec Optional(std::string_view name) {
  return {name, Attribute(std::in_place_type<Kind>), Presence::kOptional};
}

template <typename Kind>
AttributeSpec Required(std::string_view name) {
  return {name, Attribute(std::in_place_type<Kind>), Presence::kRequired};
}

// An extent too large for any tensor. A few of these can be added without overflow.
inline constexpr int64_t kHuge = int64_t{1} << 60;

// The product of two extents, clamped to kHuge in magnitude.
inline int64_t Times(int64_t a, int64_t b) {
  return std::clamp(CheckedMul(a, b).value_or(kHuge), -kHuge, kHuge);
}

// The `infer` of an op whose one output has the type of its first input.
absl::StatusOr<Types> InferSame(Operands& operands);

// Checks that the attribute `name` is an axis, or a list of different axes, and makes negative ones
// count from the start. Stores the result in `attributes`, and returns it.
absl::StatusOr<int> NormalizeAxis(Attributes& attributes, int rank, std::string_view name = "axis");
absl::StatusOr<Ints> NormalizeAxes(Attributes& attributes, int rank,
                                   std::string_view name = "axes");

// The axes from `begin` up to `end`.
Ints AxisRange(int begin, int end);

// The extents of the axes from `begin` up to `end`.
Shape Part(const Shape& shape, int begin, int end);
Shape ConcatShapes(std::initializer_list<Shape> parts);

// Broadcasts two shapes by NumPy's rules.
absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);
absl::Status CheckBroadcastsTo(std::string_view name, const Shape& from, const Shape& to);

absl::Status CheckShape(std::string_view name, const Shape& shape, const Shape& expected);
absl::Status CheckRank(const TensorType& type, int least, int most = kMaxRank);

// Checks that the string attribute `name` is one of `choices`.
absl::Status CheckChoice(const Attributes& attributes, std::string_view name,
                         std::initializer_list<std::string_view> choices);

// Emits the vector of the integers in [begin, end), as `dtype`.
ValueId Iota(Builder& builder, DType dtype, int64_t begin, int64_t end);

// Emits the Concat of `items` along `axis`, which with `new_axis` is first added to each.
ValueId ConcatItems(Builder& builder, Values items, int64_t axis, bool new_axis);

// Emits the binary `op` over `inputs`, from the left: op(op(a, b), c) and so on.
ValueId FoldInPairs(Builder& builder, std::string_view op, const Values& inputs);

// The shape that a Reshape node makes.
Shape ReshapedTo(const Builder& builder, const Node& node);

// Emits a mask of shape [queries, keys] that is true for query i and key j if j <= i + `offset`.
ValueId CausalMask(Builder& builder, int64_t queries, int64_t keys, int64_t offset);

// For `upgrade`: turns the float attribute `name`, if the node has it, into a constant input that
// is cast to the type of the first input.
void MoveToInput(std::string_view name, size_t input, Node& node, Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_INFERENCE_H_
