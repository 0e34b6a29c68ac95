// A tensor of floats in its narrow form, and the ops that move its elements without widening them.
#ifndef MEMFIT_GRAPH_OPS_QUANTIZED_QUANTIZED_TENSOR_H_
#define MEMFIT_GRAPH_OPS_QUANTIZED_QUANTIZED_TENSOR_H_

#include <cstdint>
#include <optional>

#include "memfit/graph/specialize/builder.h"

namespace memfit {

// Stands for (elements - zero_point) * scale. With blocks, the parameters are as DequantizeBlocks
// takes them; without, they broadcast to the elements. Weights that are only cast have no zero
// point, and perhaps no scale.
struct QuantizedTensor {
  bool blocked() const { return block_size > 0; }

  ValueId elements, scale, zero_point;
  int axis = 0;  // The axis that the blocks divide.
  int64_t block_size = 0;
};

// Emits the floats that `tensor` stands for.
ValueId Dequantized(Builder& builder, QuantizedTensor tensor, DType dtype = DType::kFloat32);

// The operands of the Dequantize or DequantizeBlocks that makes `value`, if one does.
std::optional<QuantizedTensor> BeforeDequantizing(const Builder& builder, ValueId value);

// Like the above for known weights, which may also be a Cast from a narrow type, perhaps times a
// scale, and may be behind views.
std::optional<QuantizedTensor> NarrowWeights(Builder& builder, ValueId value);

// Returns `value` in the half-precision type that it was cast from, if it is known and was.
ValueId BeforeWidening(Builder& builder, ValueId value);

QuantizedTensor Transposed(Builder& builder, QuantizedTensor tensor, const Ints& permutation);

// These return nothing if the parameters cannot follow the elements, as when a slice cuts a block.
// `view` is a bound node of any op, whose first input `tensor` takes the place of.
std::optional<QuantizedTensor> Viewed(Builder& builder, const QuantizedTensor& tensor,
                                      const Node& view);
std::optional<QuantizedTensor> Reshaped(Builder& builder, QuantizedTensor tensor,
                                        const Shape& shape);
std::optional<QuantizedTensor> Sliced(Builder& builder, QuantizedTensor tensor,
                                      const Attributes& slice);

// Gathers the elements and their parameters. A sub-byte table is gathered as packed bytes. If
// `axis` is that of the blocks, the zero point must have the elements' type.
QuantizedTensor Gathered(Builder& builder, QuantizedTensor tensor, ValueId indices, int axis);

// Repeats each of the block parameters along `axis` for all `extent` elements of that axis.
ValueId RepeatedOverBlocks(Builder& builder, ValueId parameter, int axis, int64_t block_size,
                           int64_t extent);

// The attributes of a Slice of the positions from `begin` up to `end` along `axis`.
Attributes SliceAlong(int axis, int64_t begin, int64_t end);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_QUANTIZED_QUANTIZED_TENSOR_H_
