// What branches and loops share: their conditions and counts, and the values that cross into and
// out of their bodies.
#ifndef MEMFIT_GRAPH_OPS_FLOW_OPERANDS_H_
#define MEMFIT_GRAPH_OPS_FLOW_OPERANDS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {

// The last input of a source node: the values that it passes to its subgraphs.
inline constexpr InputSpec kPassedValues = {"values", Arity::kAny, kTensors | kSequences};

// The last input of a bound node. Its bodies take these values as they are stored.
inline constexpr InputSpec kBodyInputs = {"values", Arity::kAny, kTensors, /*stored=*/true};

// A parameter input that stays an input if it depends on data.
inline InputSpec ControlInput(std::string_view name, Arity arity) {
  return {.name = name, .arity = arity, .types = kTensors, .may_vary = true};
}

// Emits a scalar constant. Unlike Builder::Scalar it is exact for every int64.
ValueId Integer(Builder& builder, DType dtype, int64_t number);

// Checks that `value` is one integer or bool, and casts it to `dtype`. `role` names it in errors.
absl::StatusOr<ValueId> AsNumber(Builder& builder, ValueId value, DType dtype,
                                 std::string_view role);

// Builder::Read, for a result of AsNumber.
absl::StatusOr<int64_t> ReadNumber(Builder& builder, ValueId number);

// Half precision crosses the edge of a body as float32, so that it is not rounded there. Widen
// returns other types unchanged, and Restore gives a widened value its `dtype` again.
ValueId Widen(Builder& builder, ValueId value);
ValueId Restore(Builder& builder, ValueId value, DType dtype);

// For `infer` of a bound node: checks that its first `controls` inputs have one element each, and
// returns the types of the others.
absl::StatusOr<Types> BodyInputTypes(const Operands& operands, int controls);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_FLOW_OPERANDS_H_
