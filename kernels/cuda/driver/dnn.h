// Runs a Convolution (gpu_stream.h) on cuDNN.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_DNN_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_DNN_H_

#include <map>
#include <optional>

#include "cudnn.h"
#include "memfit/kernels/cuda/driver/calls.h"
#include "memfit/kernels/cuda/gpu_stream.h"

namespace memfit::cuda {

// A convolution as cuDNN's descriptors. Making them needs no GPU.
struct ConvolutionDescriptors {
  absl::Status Describe(const Convolution& convolution);

  Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> x, y;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> w;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> operation;
};

// Whether an algorithm sums each output's own products. The transforms of Winograd and the FFT mix
// neighbouring outputs, so that zeros do not stay zeros and one NaN spoils a whole tile.
bool SumsDirectly(cudnnConvolutionFwdAlgo_t algorithm);
bool SumsDirectly(cudnnConvolutionBwdDataAlgo_t algorithm);

// The cuDNN state of one stream. It takes an algorithm from the library's heuristics the first time
// that it meets a convolution, and caches it. It never benchmarks. The algorithm must sum directly,
// and be deterministic, so that every memory mode gives the same bits.
class Dnn {
 public:
  absl::Status Enqueue(const Convolution& convolution, Addresses at, cudaStream_t stream);

 private:
  struct Prepared : ConvolutionDescriptors {
    std::optional<cudnnConvolutionFwdAlgo_t> forward;
    std::optional<cudnnConvolutionBwdDataAlgo_t> backward;
  };

  absl::Status ChooseAlgorithm(const Convolution& convolution, Prepared& prepared);

  Owned<cudnnHandle_t, DestroyBetweenCaptures<cudnnDestroy, cudnnHandle_t>> handle_;
  std::map<Convolution, Prepared> prepared_;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_DNN_H_
