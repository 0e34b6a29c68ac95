// Runs the device test suites on the first real GPU. Without one, every test is skipped.
#include "memfit/kernels/cuda/open.h"
#include "memfit/tests/devices/conformance.h"
#include "memfit/tests/devices/gpu_cases.h"

namespace memfit {
namespace {

INSTANTIATE_TEST_SUITE_P(Cuda, DeviceConformance,
                         testing::Values([] { return OpenCudaDevice(0).value_or(nullptr); }));
INSTANTIATE_TEST_SUITE_P(Cuda, GpuCases,
                         testing::Values([](uint32_t) { return OpenCudaDevice(0); }));

}  // namespace
}  // namespace memfit
