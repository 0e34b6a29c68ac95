// The extension of Device that the real GPU (driver/) and the simulated GPU of the tests share.
#ifndef MEMFIT_KERNELS_CUDA_GPU_DEVICE_H_
#define MEMFIT_KERNELS_CUDA_GPU_DEVICE_H_

#include <atomic>
#include <cstdint>

#include "memfit/runtime/device.h"

namespace memfit::cuda {

// The device of every GpuStream. Thread-safe.
class GpuDevice : public Device {
 public:
  // Blocks until the work on CUDA's legacy default stream is done. Our own streams do not wait for
  // that one, and other libraries queue their work there. A simulated GPU has no such stream.
  virtual absl::Status AwaitDefaultStream() { return absl::OkStatus(); }

  // The number of times that cuBLASLt or cuDNN has declined a launch, so that the step's fallback
  // ran. Replays of a CUDA graph are not counted.
  int64_t declines() const { return declines_; }
  void CountDecline() { ++declines_; }

 private:
  std::atomic<int64_t> declines_ = 0;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GPU_DEVICE_H_
