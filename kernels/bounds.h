// The check on an index that comes from data.
#ifndef MEMFIT_KERNELS_BOUNDS_H_
#define MEMFIT_KERNELS_BOUNDS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "memfit/base/status.h"

namespace memfit {

// Counts a negative index from the end, and refuses one outside the axis.
inline absl::Status SettleIndex(int64_t& index, int64_t extent) {
  if (index < -extent || index >= extent) {
    return Invalid("the index ", index, " is out of range for an axis of ", extent);
  }
  if (index < 0) index += extent;
  return absl::OkStatus();
}

}  // namespace memfit

#endif  // MEMFIT_KERNELS_BOUNDS_H_
