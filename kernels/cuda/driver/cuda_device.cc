// The entry point of libmemfit_cuda.so, which open.h loads at run time, and the real GPU's Device.
#include "memfit/kernels/cuda/driver/calls.h"
#include "memfit/kernels/cuda/driver/cuda_memory.h"
#include "memfit/kernels/cuda/driver/cuda_stream.h"
#include "memfit/kernels/cuda/gpu_device.h"
#include "memfit/kernels/cuda/open.h"
#include "memfit/kernels/cuda/requirements.h"

namespace memfit {
namespace cuda {
namespace {

class CudaDevice final : public GpuDevice {
 public:
  explicit CudaDevice(int number)
      : number_(number),
        memory_(std::make_shared<CudaMemory>(number, /*pinned=*/false)),
        pinned_(std::make_shared<CudaMemory>(number, /*pinned=*/true)) {}

  Place place() const override { return {DeviceKind::kCuda, number_}; }
  std::shared_ptr<Allocator> memory() override { return memory_; }
  std::shared_ptr<Allocator> pinned_memory() override { return pinned_; }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    const CurrentDevice current(number_);
    MEMFIT_RETURN_IF_ERROR(current.status());
    return NewCudaStream(*this);
  }

  absl::StatusOr<std::unique_ptr<Event>> NewEvent() override {
    const CurrentDevice current(number_);
    MEMFIT_RETURN_IF_ERROR(current.status());
    return NewCudaEvent(number_);
  }

  absl::Status AwaitDefaultStream() override {
    const CurrentDevice current(number_);
    MEMFIT_RETURN_IF_ERROR(current.status());
    return Check(cudaStreamSynchronize(cudaStreamLegacy), "cudaStreamSynchronize");
  }

 private:
  const int number_;
  const std::shared_ptr<Allocator> memory_, pinned_;
};

template <typename... Parts>
absl::Status Unavailable(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

absl::StatusOr<std::shared_ptr<Device>> Open(int number) {
  int driver = 0, count = 0, major = 0;
  MEMFIT_CALL(cudaDriverGetVersion, &driver);
  MEMFIT_RETURN_IF_ERROR(CheckDriver(driver, CUDART_VERSION));
  if (const absl::Status status = Check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
      !status.ok()) {
    return Unavailable(status.message());
  }
  if (number < 0 || number >= count) return Unavailable("this machine has ", count, " GPU(s)");
  MEMFIT_CALL(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, number);
  MEMFIT_RETURN_IF_ERROR(CheckGpu(major, driver, CUDART_VERSION));
  MEMFIT_CALL(cudaInitDevice, number, /*deviceFlags=*/0, /*flags=*/0);
  return std::make_shared<CudaDevice>(number);
}

}  // namespace
}  // namespace cuda

void MemfitOpenCudaDevice(int32_t number, absl::StatusOr<std::shared_ptr<Device>>* device) {
  *device = cuda::Open(number);
}

}  // namespace memfit
