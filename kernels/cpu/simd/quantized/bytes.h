// SIMD routines that move 8-bit elements without widening them.
#ifndef MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_BYTES_H_
#define MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_BYTES_H_

#include <cstdint>

namespace memfit::cpu {

inline constexpr int64_t kByteValues = 256;

struct ByteRoutines {
  // Sets to[i] = table[from[i]], for a table of kByteValues. `to` may alias `from` exactly.
  void (*look_up)(const uint8_t* table, const uint8_t* from, int64_t count, uint8_t* to);

  // Sets to[row * to_stride + column] = from[column * from_stride + row].
  void (*transpose)(const uint8_t* from, int64_t from_stride, int64_t rows, int64_t columns,
                    uint8_t* to, int64_t to_stride);
};

ByteRoutines FindByteRoutines();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_QUANTIZED_BYTES_H_
