// The SIMD inner loops of element-wise ops, reductions, softmax and norms. Each is compiled for
// several instruction sets and picked for the processor at run time. This header keeps Highway out
// of the files that choose kernels.
#ifndef MEMFIT_KERNELS_CPU_SIMD_ROUTINES_H_
#define MEMFIT_KERNELS_CPU_SIMD_ROUTINES_H_

#include <cstdint>
#include <string_view>

namespace memfit::cpu {

// Rows of floats. In a splat, each row is one number repeated.
struct Rows {
  const float* data = nullptr;
  int64_t stride = 0;
  bool splat = false;
};

// One element-wise op on one tile. Bools are 0 and 1. The output may alias an input exactly.
// `alpha` and `beta` are the op's Coefficients (kernels/elementwise_ops.h). For Quantize they are
// the ends of the result type's range.
struct MapJob {
  Rows inputs[3];
  float* output = nullptr;
  int64_t output_stride = 0;
  int64_t rows = 0, columns = 0;
  float alpha = 0, beta = 0;
};

using MapRoutine = void (*)(const MapJob&);

// Returns null if the op has no routine.
MapRoutine FindMapRoutine(std::string_view op);

enum class Reduction : uint8_t { kSum, kProduct, kMax, kMin };

// These routines work on a dense matrix of `rows` rows of `length` floats. An output of the same
// size may alias the input exactly.
struct RowRoutines {
  // One result for each row, divided by `divisor`.
  void (*reduce_rows)(Reduction, const float* x, int64_t rows, int64_t length, float divisor,
                      float* out);

  // One result for each of the first `columns` columns.
  void (*reduce_columns)(Reduction, const float* x, int64_t rows, int64_t length, int64_t columns,
                         float divisor, float* out);

  // Finds, for each of the first `columns` columns, the first row in which `sign` * x is largest.
  // NaN counts as the largest. The rows are `step` apart, and there are at most 2^31.
  void (*find_largest)(const float* x, int64_t rows, int64_t step, int64_t columns, float sign,
                       int64_t* out);

  // Returns the position of the first element that equals `wanted` or is NaN. There must be one.
  int64_t (*find_first)(const float* x, int64_t length, float wanted);

  void (*softmax)(bool logarithm, const float* x, int64_t rows, int64_t length, float* out);

  // A layer norm if `centred`, and otherwise an RMS norm. The rows may be strided. `scale` and
  // `shift` are one row each.
  void (*normalize)(bool centred, float epsilon, Rows x, Rows scale, Rows shift, int64_t rows,
                    int64_t length, float* out, int64_t out_stride);
};

RowRoutines FindRowRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_ROUTINES_H_
