// Checks that the NVIDIA driver and the GPU can run this build's kernels, before a device is
// opened. Versions are written as CUDA writes them: 1000 times the major version plus 10 times the
// minor.
#ifndef MEMFIT_KERNELS_CUDA_REQUIREMENTS_H_
#define MEMFIT_KERNELS_CUDA_REQUIREMENTS_H_

#include "absl/status/status.h"

namespace memfit::cuda {

// Checks that the CUDA runtime of version `toolkit` works with the version `driver`, which is 0 if
// there is no driver. The driver's major version must be at least the toolkit's. Errors are
// Unavailable.
absl::Status CheckDriver(int driver, int toolkit);

// Checks that kernels built by `toolkit` run on a GPU of this major compute capability. For a GPU
// that is newer than their machine code, the driver must compile their PTX, which it cannot do for
// a later toolkit, even by a minor version. Errors are Unavailable.
absl::Status CheckGpu(int capability, int driver, int toolkit);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_REQUIREMENTS_H_
