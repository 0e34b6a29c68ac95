// Emulates GPU launches on the host, for the simulated device. All addresses are host addresses.
#ifndef MEMFIT_TESTS_DEVICES_EMULATION_H_
#define MEMFIT_TESTS_DEVICES_EMULATION_H_

#include <random>

#include "absl/status/status.h"
#include "memfit/kernels/cuda/gpu_stream.h"

namespace memfit {

// Runs the code of one of memfit's own CUDA kernels. Positions, blocks and the threads of each
// phase run in a random order, and shared memory and registers start as NaNs, so a missing barrier
// gives a wrong result.
absl::Status Emulate(const cuda::Grid& grid, cuda::Addresses at, std::mt19937& random);

// These emulate cuBLASLt and cuDNN calls with plain loops, and refuse what those libraries' manuals
// forbid. They fill the workspace with NaNs.
absl::Status Emulate(const cuda::Gemm& product, cuda::Addresses at, std::mt19937& random);
absl::Status Emulate(const cuda::Convolution& convolution, cuda::Addresses at,
                     std::mt19937& random);

}  // namespace memfit

#endif  // MEMFIT_TESTS_DEVICES_EMULATION_H_
