// Shorthands for the expansions in this folder.
#ifndef MEMFIT_GRAPH_OPS_DERIVED_EMIT_H_
#define MEMFIT_GRAPH_OPS_DERIVED_EMIT_H_

#include <cstdint>
#include <span>
#include <utility>

#include "memfit/graph/ops/inference.h"

namespace memfit {

// An integer constant. Unlike Builder::Scalar, it is exact for all 64 bits.
inline ValueId IntegerScalar(Builder& builder, int64_t number, DType dtype = DType::kInt64) {
  return builder.AddConstant(MakeInts({dtype, {}}, {&number, 1}));
}

// An integer constant of shape [numbers, 1].
inline ValueId IntegerColumn(Builder& builder, std::span<const int64_t> numbers,
                             DType dtype = DType::kInt64) {
  return builder.AddConstant(MakeInts({dtype, {std::ssize(numbers), 1}}, numbers));
}

inline ValueId ExpandTo(Builder& builder, ValueId value, Shape shape) {
  return builder.Emit("Expand", {value}, {{"shape", std::move(shape)}});
}

inline ValueId Zeros(Builder& builder, DType dtype, Shape shape) {
  return ExpandTo(builder, builder.Scalar(dtype, 0), std::move(shape));
}

// The int64 positions along an axis of `extent` that has `after` axes behind it.
inline ValueId Positions(Builder& builder, int64_t extent, int after) {
  return builder.Reshape(Iota(builder, DType::kInt64, 0, extent),
                         ConcatShapes({{extent}, Shape(after, 1)}));
}

// Shifts `value` by `count` bits. `direction` is LEFT or RIGHT.
inline ValueId ShiftBits(Builder& builder, ValueId value, const char* direction, ValueId count) {
  return builder.Emit("BitShift", {value, count}, {{"direction", direction}});
}

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_DERIVED_EMIT_H_
