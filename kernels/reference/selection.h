// The kernel for FindUnique, which is fast enough for the CPU target to use as its own.
#ifndef MEMFIT_KERNELS_REFERENCE_SELECTION_H_
#define MEMFIT_KERNELS_REFERENCE_SELECTION_H_

#include <cstdint>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {

// Takes any strides, and makes O(n log n) comparisons of rows.
absl::Status FindUnique(const Job& job);
int64_t FindUniqueWorkspace(const Call& call);

}  // namespace memfit::reference

#endif  // MEMFIT_KERNELS_REFERENCE_SELECTION_H_
