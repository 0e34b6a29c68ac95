// The SIMD conversions between float32 and narrower element types. Each is picked for the processor
// at run time.
#ifndef MEMFIT_KERNELS_CPU_SIMD_CONVERT_H_
#define MEMFIT_KERNELS_CPU_SIMD_CONVERT_H_

#include <cstdint>

#include "memfit/graph/tensor/dtype.h"

namespace memfit::cpu {

// A matrix with contiguous rows, and where its conversion goes. Strides are in elements.
struct Conversion {
  const void* from = nullptr;
  int64_t from_stride = 0;
  void* to = nullptr;
  int64_t to_stride = 0;
  int64_t rows = 0, columns = 0;
};

using ConvertRoutine = void (*)(const Conversion&);

// Converts to float32 from float32, the 16-bit floats, the four signed 8-bit floats, and the
// integers of 8 bits or fewer. Returns null for other types.
ConvertRoutine FindWidenRoutine(DType from);

// Converts from float32. A 16-bit float is rounded to the nearest, ties to even. For bool and the
// integers of 8 bits or fewer, the floats must be values of that type. Returns null for other
// types.
ConvertRoutine FindNarrowRoutine(DType to);

// Rounds toward zero. Returns false unless all results are in range. `to` must have space for whole
// vectors.
bool TruncateToInt32(const float* from, int64_t count, int32_t* to);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_CONVERT_H_
