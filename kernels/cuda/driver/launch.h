// Starts our own grids on a GPU.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_LAUNCH_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_LAUNCH_H_

#include "cuda_runtime_api.h"
#include "memfit/kernels/cuda/grids/grid.h"

namespace memfit::cuda {

// The grid and the addresses are copied into the launch's parameters before this returns.
// If `early`, which needs compute capability 9, its blocks may take their places while the kernel
// before it is ending. They touch no memory until that is done.
cudaError_t LaunchGrid(const Grid& grid, Addresses at, cudaStream_t stream, bool early);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_LAUNCH_H_
