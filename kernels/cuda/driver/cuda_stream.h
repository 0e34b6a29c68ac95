// Implements Stream and Event on the CUDA runtime. When either function is called, the GPU must be
// the thread's current device.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_CUDA_STREAM_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_CUDA_STREAM_H_

#include <memory>

#include "absl/status/statusor.h"
#include "memfit/kernels/cuda/gpu_device.h"

namespace memfit::cuda {

absl::StatusOr<std::unique_ptr<Stream>> NewCudaStream(GpuDevice& device);
absl::StatusOr<std::unique_ptr<Event>> NewCudaEvent(int device_number);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_CUDA_STREAM_H_
