// The inner loops of element-wise ops on integers and bools, and of casts. Each works on dense
// arrays in their own element type, and is picked for the processor at run time.
#ifndef MEMFIT_KERNELS_CPU_SIMD_INTEGER_ARRAYS_H_
#define MEMFIT_KERNELS_CPU_SIMD_INTEGER_ARRAYS_H_

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "memfit/graph/tensor/dtype.h"

namespace memfit::cpu {

// Bools must be 0 or 1. The output may alias an input of the same width exactly.
struct ArrayJob {
  const void* inputs[3] = {};
  void* output = nullptr;
  int64_t count = 0;
};

// Returns false if an integer is divided by zero.
using ArrayRoutine = bool (*)(const ArrayJob&);

// Returns the routine for an op whose operands are integers or bools of `dtype`, or null. Where
// takes any type. `alpha` is the op's first coefficient (kernels/elementwise_ops.h).
ArrayRoutine FindIntegerRoutine(std::string_view op, DType dtype, float alpha = 0);

// Returns the routine for a Cast among bool, the integers of 8 to 64 bits, float32 and float64, or
// between float32 and a 16-bit float. It is null for other types.
ArrayRoutine FindCastRoutine(DType from, DType to);

// Returns a cast to float32 that rounds to odd, so that a second rounding to a 16-bit float gives
// the nearest. It is null unless `from` has values that float32 lacks.
ArrayRoutine FindOddCastRoutine(DType from);

// A strided matrix, and where its rows go. Strides are in elements.
struct MatrixCopy {
  const void* from = nullptr;
  int64_t row_stride = 0, column_stride = 0;
  void* to = nullptr;
  int64_t to_stride = 0;
  int64_t rows = 0, columns = 0;
};

using CopyRoutine = void (*)(const MatrixCopy&);

// The destination may alias the source exactly.
CopyRoutine FindCopyRoutine(DType dtype);

// Casts one number. It rounds toward zero, and wraps if the result is out of range. NaN gives zero,
// and an infinity gives the end of the range.
template <typename T>
T ToInteger(double x) {
  if (std::isinf(x)) return x < 0 ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  return std::abs(x) < 0x1p100 ? static_cast<T>(static_cast<__int128>(x)) : 0;
}

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_INTEGER_ARRAYS_H_
