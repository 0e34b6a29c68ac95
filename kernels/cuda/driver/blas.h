// Runs a Gemm (gpu_stream.h) on cuBLASLt.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_BLAS_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_BLAS_H_

#include <array>
#include <map>
#include <optional>

#include "cublasLt.h"
#include "memfit/kernels/cuda/driver/calls.h"
#include "memfit/kernels/cuda/gpu_stream.h"

namespace memfit::cuda {

// A Gemm as cuBLASLt's descriptors. Making them needs no GPU.
struct GemmDescriptors {
  using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  // Creates the descriptors. The choice of algorithm depends only on the alignments of `at`.
  absl::Status Describe(const Gemm& gemm, Addresses at);

  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
  MatrixLayout d, a, b;
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
};

// The cuBLASLt state of one stream. It takes an algorithm from the library's heuristics the first
// time that it meets a Gemm, and caches it. It never benchmarks.
class Blas {
 public:
  using Alignments = std::array<uint32_t, 4>;  // In bytes, of D, A, B and the bias.

  absl::Status Enqueue(const Gemm& gemm, Addresses at, cudaStream_t stream);

 private:
  struct Prepared : GemmDescriptors {
    std::optional<cublasLtMatmulAlgo_t> algorithm;
  };

  absl::Status ChooseAlgorithm(Prepared& prepared);

  Owned<cublasLtHandle_t, DestroyBetweenCaptures<cublasLtDestroy, cublasLtHandle_t>> handle_;
  std::map<std::pair<Gemm, Alignments>, Prepared> prepared_;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_BLAS_H_
