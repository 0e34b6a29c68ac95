// Emits the products of two 8-bit tensors: their exact int32 sums, and the floats those stand for.
#ifndef MEMFIT_GRAPH_OPS_QUANTIZED_INTEGER_SUMS_H_
#define MEMFIT_GRAPH_OPS_QUANTIZED_INTEGER_SUMS_H_

#include "memfit/graph/ops/quantized/quantized_tensor.h"

namespace memfit {

// The shapes that the parameters of a matrix product's operands must broadcast to: they may vary
// along any axis but the one that is summed over. Beside a vector, only the columns of B count.
Shape RowParameters(const Shape& a, const Shape& b);
Shape ColumnParameters(const Shape& a, const Shape& b);

// The sums of (a - zero point) * (b - zero point). The scales are not used.
ValueId MatMulSums(Builder& builder, const QuantizedTensor& a, const QuantizedTensor& b);

// Likewise for a convolution. The parameters of `x` are scalars, and those of `w` are scalars or
// have one element for each output channel.
ValueId ConvSums(Builder& builder, const QuantizedTensor& x, const QuantizedTensor& w,
                 Attributes attributes);

// The float32 results. The convolution's `bias` is a float32 vector, or is omitted.
ValueId IntegerMatMul(Builder& builder, const QuantizedTensor& a, const QuantizedTensor& b);
ValueId IntegerConv(Builder& builder, const QuantizedTensor& x, const QuantizedTensor& w,
                    ValueId bias, Attributes attributes);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_QUANTIZED_INTEGER_SUMS_H_
