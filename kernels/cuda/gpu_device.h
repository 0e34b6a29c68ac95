// What a GPU, real or simulated, keeps beyond Device.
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

  // How often a library has declined a launch, and a plain kernel has taken over. Replays of a
  // recording are not counted.
  int64_t declines() const { return declines_; }
  void CountDecline() { ++declines_; }

 private:
  std::atomic<int64_t> declines_ = 0;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GPU_DEVICE_H_
