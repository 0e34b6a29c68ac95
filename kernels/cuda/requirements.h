// What the CUDA back end needs of a driver and a GPU. Versions are written as CUDA writes them:
// 1000 times the major version plus 10 times the minor one.
#ifndef MEMFIT_KERNELS_CUDA_REQUIREMENTS_H_
#define MEMFIT_KERNELS_CUDA_REQUIREMENTS_H_

#include "absl/status/status.h"

namespace memfit::cuda {

// Whether the runtime of `toolkit` works with `driver`, which is 0 if there is none. Any minor
// version of the same major one will do. Errors are Unavailable.
absl::Status CheckDriver(int driver, int toolkit);

// Whether kernels that `toolkit` has built run on a GPU of this major compute capability. One that
// is newer than their machine code has the driver compile their PTX, and a driver cannot compile
// that of a later toolkit, even by a minor version. Errors are Unavailable.
absl::Status CheckGpu(int capability, int driver, int toolkit);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_REQUIREMENTS_H_
