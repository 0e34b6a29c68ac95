// The packed forms of weights that are narrower than float32, and the copy into them.
#ifndef MEMFIT_KERNELS_CPU_GEMM_INTERLEAVE_H_
#define MEMFIT_KERNELS_CPU_GEMM_INTERLEAVE_H_

#include <cstddef>
#include <cstdint>

#include "memfit/graph/tensor/dtype.h"

namespace memfit::cpu {

// How a panel holds its elements. Floats keep their type. Integers are interleaved: a few
// consecutive rows of one column lie together, and the last rows are padded with zero bits.
struct WeightFormat {
  // For the kernels that widen the weights, or that round the activations in blocks. Integers are
  // made unsigned, in the words that simd/quantized/dequantize.h describes.
  static WeightFormat ForWidening(DType dtype, bool scaled);

  // For simd/quantized/integer_gemm.h. Integers are made signed.
  static WeightFormat ForIntegerGemm(DType dtype);

  DType dtype = DType::kFloat32;
  int interleave = 1;  // The rows that lie together.
  int offset = 0;      // Added to each integer.
  bool for_integer_gemm = false;
  bool scaled = false;  // Whether the elements are not yet the weights' values.
};

// A matrix with a row for each channel of each tap. Strides are in elements.
struct TapMatrix {
  const std::byte* data = nullptr;
  int64_t taps = 1, channels = 0, columns = 0;
  int64_t tap_stride = 0, channel_stride = 0, column_stride = 0;
};

// Writes one panel, in a format other than float32.
void Interleave(const WeightFormat& format, const TapMatrix& from, std::byte* to);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_INTERLEAVE_H_
