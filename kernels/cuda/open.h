// Opens a CUDA device. All code that calls NVIDIA's libraries is in libmemfit_cuda.so, which
// OpenCudaDevice loads on first use, so a program can start on a machine without them.
#ifndef MEMFIT_KERNELS_CUDA_OPEN_H_
#define MEMFIT_KERNELS_CUDA_OPEN_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "memfit/runtime/device.h"

namespace memfit {

// Returns an Unavailable error that says what is missing if the machine has no such GPU, or lacks
// the software to use it.
absl::StatusOr<std::shared_ptr<Device>> OpenCudaDevice(int32_t number);

// The only function that libmemfit_cuda.so exports. The library must come from the same build as
// the program.
extern "C" void MemfitOpenCudaDevice(int32_t number,
                                     absl::StatusOr<std::shared_ptr<Device>>* device);

}  // namespace memfit

#endif  // MEMFIT_KERNELS_CUDA_OPEN_H_
