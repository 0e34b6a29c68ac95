// The SIMD inner loops of matrix-vector products (GEMV), for which the GEMM microkernel would fill
// only one lane or read the matrix out of order.
#ifndef MEMFIT_KERNELS_CPU_SIMD_GEMV_H_
#define MEMFIT_KERNELS_CPU_SIMD_GEMV_H_

#include <cstdint>

#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {

inline constexpr int64_t kMaxVectorResults = 4096;

struct VectorRoutines {
  // Stores `matrix` times `x` in one row of the sink. Either the matrix's rows or its columns must
  // be contiguous, and it has at most kMaxVectorResults rows.
  void (*multiply)(const Matrix& matrix, const float* x, const Sink& sink);

  SoftmaxUpdateRoutine update_softmax;  // For an OnlineSoftmax of one column.
};

VectorRoutines FindVectorRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_GEMV_H_
