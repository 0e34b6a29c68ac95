// Matrix products on cuBLASLt.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_BLAS_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_BLAS_H_

#include <array>
#include <map>
#include <optional>

#include "cublasLt.h"
#include "memfit/kernels/cuda/driver/calls.h"
#include "memfit/kernels/cuda/gpu_stream.h"

namespace memfit::cuda {

// A product as cuBLASLt's descriptors. Making them needs no GPU.
struct ProductDescriptors {
  using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  // Only the addresses' alignments matter.
  absl::Status Describe(const Product& product, Addresses at);

  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
  MatrixLayout d, a, b;
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> wish;
};

// For one stream. It asks for an algorithm the first time that it meets a product, and times
// nothing.
class Blas {
 public:
  using Alignments = std::array<uint32_t, 4>;  // Of D, A, B and the bias.

  absl::Status Enqueue(const Product& product, Addresses at, cudaStream_t stream);

 private:
  struct Prepared : ProductDescriptors {
    std::optional<cublasLtMatmulAlgo_t> algorithm;
  };

  absl::Status ChooseAlgorithm(Prepared& prepared);

  Owned<cublasLtHandle_t, DestroyBetweenCaptures<cublasLtDestroy, cublasLtHandle_t>> handle_;
  std::map<std::pair<Product, Alignments>, Prepared> prepared_;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_BLAS_H_
