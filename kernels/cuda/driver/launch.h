// Launches memfit's own kernels (grids/grid.h) on a GPU. launch.cu, which nvcc compiles, has the
// __global__ functions that run them.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_LAUNCH_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_LAUNCH_H_

#include "cuda_runtime_api.h"
#include "memfit/kernels/cuda/grids/grid.h"

namespace memfit::cuda {

// Enqueues `grid` on `stream`. The grid and the addresses are copied into the kernel's parameters
// before this returns. `early` turns on programmatic dependent launch, which needs compute
// capability 9: the kernel may then start while the one before it finishes, but touches no memory
// until that one is done.
cudaError_t LaunchGrid(const Grid& grid, Addresses at, cudaStream_t stream, bool early);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_LAUNCH_H_
