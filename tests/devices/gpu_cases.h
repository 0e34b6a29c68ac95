// A test suite that compares whole models on a GPU with the reference kernels. The same cases run
// on the simulated GPU and, where there is one, on a real one.
#ifndef MEMFIT_TESTS_DEVICES_GPU_CASES_H_
#define MEMFIT_TESTS_DEVICES_GPU_CASES_H_

#include <functional>
#include <memory>

#include "memfit/tests/runs.h"

namespace memfit {

inline constexpr Place kGpu{DeviceKind::kCuda, 0};

// The seed picks a simulated GPU's order of work.
using GpuFactory = std::function<absl::StatusOr<std::shared_ptr<Device>>(uint32_t seed)>;

// Options for a model on `device`, in a context of its own.
ModelOptions OptionsFor(const std::shared_ptr<Device>& device,
                        MemoryMode memory = MemoryMode::kAuto);

// Pins about one node in `odds` to the host, and moves some to other streams.
void ScatterNodes(TestGraph& graph, int odds);

// Adds a Concat of `parts` inputs, each of one to three columns.
void AddWideConcat(TestGraph& graph, int parts);

// Adds convolutions with a residual and a pool, and then a transformer block over the pixels.
void AddSmallNetwork(TestGraph& graph, DType dtype);

// Skips its tests where the factory is Unavailable.
class GpuCases : public testing::TestWithParam<GpuFactory> {
 protected:
  void SetUp() override;

  // Runs the graph in both memory modes, which must give the same bits, and compares them with the
  // reference's. Returns the static plan's kernels.
  std::string Check(TestGraph& graph, const Tolerance& tolerance = {}, bool tf32 = false);

  // Like Check, and also expects every step but the host's staging copies to run on the GPU.
  std::string CheckOnGpu(TestGraph& graph, const Tolerance& tolerance = {});

  std::shared_ptr<Device> NewGpu(uint32_t seed = 0) { return Must(GetParam()(seed)); }

  int64_t declines_ = 0;  // The calls that cuBLASLt and cuDNN have declined, in all checks so far.
};

}  // namespace memfit

#endif  // MEMFIT_TESTS_DEVICES_GPU_CASES_H_
