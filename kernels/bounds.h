// The bounds check for indices that are read from a tensor at run time, as in Gather and Scatter.
// The reference, CPU and CUDA kernels share it.
#ifndef MEMFIT_KERNELS_BOUNDS_H_
#define MEMFIT_KERNELS_BOUNDS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "memfit/base/status.h"

namespace memfit {

// Makes a negative index count from the end of the axis. Returns an error if it is out of range.
inline absl::Status NormalizeIndex(int64_t& index, int64_t extent) {
  if (index < -extent || index >= extent) {
    return Invalid("the index ", index, " is out of range for an axis of ", extent);
  }
  if (index < 0) index += extent;
  return absl::OkStatus();
}

}  // namespace memfit

#endif  // MEMFIT_KERNELS_BOUNDS_H_
