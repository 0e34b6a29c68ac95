#include "memfit/kernels/cuda/requirements.h"

#include "memfit/base/internal/testing.h"

namespace memfit::cuda {
namespace {

TEST(Requirements, TheRuntimeNeedsADriverOfItsMajorVersion) {
  EXPECT_THAT(CheckDriver(0, 13010), FailsWith("no NVIDIA driver"));
  EXPECT_THAT(CheckDriver(12090, 13010), FailsWith("for CUDA 12.9, and this build needs 13"));
  for (const int driver : {13000, 13010, 14000}) EXPECT_OK(CheckDriver(driver, 13010));
}

TEST(Requirements, OnlyPtxNeedsADriverOfItsMinorVersion) {
  EXPECT_THAT(CheckGpu(7, 13010, 13010), FailsWith("the kernels need 8.0"));
  for (const int capability : {8, 9}) EXPECT_OK(CheckGpu(capability, 13000, 13020));
  for (const int capability : {10, 12}) {
    const absl::Status refusal = CheckGpu(capability, 13010, 13020);
    EXPECT_TRUE(absl::IsUnavailable(refusal));
    EXPECT_THAT(refusal, FailsWith("a driver for CUDA 13.2, and this one is for 13.1"));
    for (const int driver : {13020, 13030, 14000}) EXPECT_OK(CheckGpu(capability, driver, 13020));
  }
}

}  // namespace
}  // namespace memfit::cuda
