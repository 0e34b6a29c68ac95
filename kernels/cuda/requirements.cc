#include "memfit/kernels/cuda/requirements.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace memfit::cuda {
namespace {

// The compute capabilities that bazel/cuda.bzl builds machine code for.
constexpr int kOldestCapability = 8, kNewestCapability = 9;

std::string VersionName(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

}  // namespace

absl::Status CheckDriver(int driver, int toolkit) {
  if (driver == 0)
    return absl::UnavailableError("this machine has no NVIDIA driver (libcuda.so.1)");
  if (driver / 1000 >= toolkit / 1000) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the NVIDIA driver is for CUDA ", VersionName(driver),
                                             ", and this build needs ", toolkit / 1000));
}

absl::Status CheckGpu(int capability, int driver, int toolkit) {
  if (capability < kOldestCapability) {
    return absl::UnavailableError(absl::StrCat("its compute capability is ", capability,
                                               ".x, and the kernels need ", kOldestCapability,
                                               ".0"));
  }
  if (capability <= kNewestCapability || driver >= toolkit) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("its compute capability is ", capability,
                   ".x, so the driver must compile the kernels' PTX; that needs a driver for CUDA ",
                   VersionName(toolkit), ", and this one is for ", VersionName(driver)));
}

}  // namespace memfit::cuda
