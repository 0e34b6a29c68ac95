#include "memfit/kernels/cuda/open.h"

#include <dlfcn.h>

#include "memfit/base/status.h"

namespace memfit {

absl::StatusOr<std::shared_ptr<Device>> OpenCudaDevice(int32_t number) {
  const std::string name = ToString(Place{DeviceKind::kCuda, number});
  // The library is never closed, because its code frees the memory blocks that outlive their
  // device.
  void* const library = dlopen("libmemfit_cuda.so", RTLD_NOW | RTLD_LOCAL);
  void* const open = library != nullptr ? dlsym(library, "MemfitOpenCudaDevice") : nullptr;
  if (open == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        name, ": ", dlerror(),
        "; the CUDA back end is built only with the CUDA Toolkit, and needs cuBLASLt and cuDNN"));
  }
  absl::StatusOr<std::shared_ptr<Device>> device;
  reinterpret_cast<decltype(&MemfitOpenCudaDevice)>(open)(number, &device);
  return At(std::move(device), name);
}

}  // namespace memfit
