#include "memfit/kernels/cuda/driver/dnn.h"

#include <algorithm>
#include <span>

namespace memfit::cuda {
namespace {

// The alignment that cuDNN's tensor core kernels need of each address.
constexpr uint32_t kVectorBytes = 16;

// Whether a status in the category "not supported" is about the machine and not the convolution.
bool IsBrokenInstall(cudnnStatus_t status) {
  return status >= CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER &&
         status <= CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE;
}

absl::Status Check(cudnnStatus_t status, std::string_view function) {
  if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat(function, ": ", cudnnGetErrorString(status));
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED && !IsBrokenInstall(status))
    return absl::UnimplementedError(message);
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    return absl::ResourceExhaustedError(message);
  }
  return absl::InternalError(message);
}

// Float32 needs CUDNN_FMA_MATH, because cuDNN's default would round it to TF32.
cudnnMathType_t MathOf(Precision precision) {
  if (precision == Precision::kFloat32) return CUDNN_FMA_MATH;
  return precision == Precision::kTf32 ? CUDNN_DEFAULT_MATH : CUDNN_TENSOR_OP_MATH;
}

// Sets `chosen` to the first algorithm of `ranking` that is acceptable and fits the workspace, and
// leaves its math type set in `operation`. Float32 overrides the ranking's math type, so `measure`
// asks for the workspace's size again. Finding none is an error only if a broken install is among
// the reasons.
template <typename Ranked, typename Measure>
absl::Status TakeFirstThatFits(std::span<Ranked> ranking, const Convolution& convolution,
                               cudnnConvolutionDescriptor_t operation,
                               std::optional<decltype(Ranked::algo)>& chosen, Measure measure) {
  cudnnStatus_t broken = CUDNN_STATUS_SUCCESS;
  const auto succeeded = [&](cudnnStatus_t status) {
    if (IsBrokenInstall(status)) broken = status;
    return status == CUDNN_STATUS_SUCCESS;
  };
  const auto found = std::ranges::find_if(ranking, [&](const Ranked& each) {
    const cudnnMathType_t math =
        convolution.precision == Precision::kFloat32 ? CUDNN_FMA_MATH : each.mathType;
    size_t bytes = 0;
    return SumsDirectly(each.algo) && succeeded(each.status) &&
           each.determinism == CUDNN_DETERMINISTIC &&
           math != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION &&
           succeeded(cudnnSetConvolutionMathType(operation, math)) &&
           succeeded(measure(each.algo, &bytes)) && bytes <= convolution.workspace_bytes;
  });
  if (found == ranking.end()) return Check(broken, "choosing cuDNN's algorithm");
  chosen = found->algo;
  return absl::OkStatus();
}

}  // namespace

bool SumsDirectly(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
}

bool SumsDirectly(cudnnConvolutionBwdDataAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_0 ||
         algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
}

absl::Status Dnn::Enqueue(const Convolution& convolution, Addresses at, cudaStream_t stream) {
  std::byte *const written = at[0], *const read = at[1], *const w = at[2], *const workspace = at[3];
  if (convolution.precision != Precision::kFloat32 &&
      std::min({AlignmentOf(written), AlignmentOf(read), AlignmentOf(w)}) < kVectorBytes) {
    return absl::UnimplementedError("its operands are not aligned for cuDNN");
  }
  if (handle_ == nullptr) {
    const auto lock = LockCaptures();
    MEMFIT_CALL(cudnnCreate, handle_.out());
    MEMFIT_CALL(cudnnSetStream, handle_, stream);
  }
  if (!prepared_.contains(convolution)) {
    Prepared prepared;
    absl::Status status = prepared.Describe(convolution);
    if (status.ok()) status = ChooseAlgorithm(convolution, prepared);
    if (!status.ok() && !absl::IsUnimplemented(status)) return status;
    prepared_.emplace(convolution, std::move(prepared));
  }
  const Prepared& p = prepared_.at(convolution);
  const float one = 1, zero = 0;
  if (p.forward) {
    MEMFIT_CALL(cudnnConvolutionForward, handle_, &one, p.x, read, p.w, w, p.operation, *p.forward,
                workspace, convolution.workspace_bytes, &zero, p.y, written);
  } else if (p.backward) {
    MEMFIT_CALL(cudnnConvolutionBackwardData, handle_, &one, p.w, w, p.y, read, p.operation,
                *p.backward, workspace, convolution.workspace_bytes, &zero, p.x, written);
  } else {
    return absl::UnimplementedError("cuDNN has no algorithm for it within the workspace");
  }
  return absl::OkStatus();
}

// Whatever the format, extents are given in the order N, C, and the spatial ones.
absl::Status ConvolutionDescriptors::Describe(const Convolution& c) {
  const cudnnDataType_t type =
      c.precision == Precision::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
  const cudnnTensorFormat_t format = c.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  MEMFIT_CALL(cudnnCreateTensorDescriptor, x.out());
  MEMFIT_CALL(cudnnSetTensorNdDescriptorEx, x, format, type, c.rank, c.x.data());
  MEMFIT_CALL(cudnnCreateTensorDescriptor, y.out());
  MEMFIT_CALL(cudnnSetTensorNdDescriptorEx, y, format, type, c.rank, c.y.data());
  MEMFIT_CALL(cudnnCreateFilterDescriptor, w.out());
  MEMFIT_CALL(cudnnSetFilterNdDescriptor, w, type, format, c.rank, c.w.data());
  MEMFIT_CALL(cudnnCreateConvolutionDescriptor, operation.out());
  MEMFIT_CALL(cudnnSetConvolutionNdDescriptor, operation, c.rank - 2, c.pads.data(),
              c.strides.data(), c.dilations.data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  MEMFIT_CALL(cudnnSetConvolutionGroupCount, operation, c.groups);
  MEMFIT_CALL(cudnnSetConvolutionMathType, operation, MathOf(c.precision));
  return absl::OkStatus();
}

// A ranking can hold each algorithm twice: with the tensor cores and without.
absl::Status Dnn::ChooseAlgorithm(const Convolution& c, Prepared& p) {
  int count = 0;
  if (c.backward) {
    cudnnConvolutionBwdDataAlgoPerf_t ranking[2 * CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT];
    MEMFIT_CALL(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle_, p.w, p.y, p.operation, p.x,
                std::size(ranking), &count, ranking);
    return TakeFirstThatFits(std::span(ranking, count), c, p.operation, p.backward,
                             [&](auto algorithm, size_t* bytes) {
                               return cudnnGetConvolutionBackwardDataWorkspaceSize(
                                   handle_, p.w, p.y, p.operation, p.x, algorithm, bytes);
                             });
  }
  cudnnConvolutionFwdAlgoPerf_t ranking[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
  MEMFIT_CALL(cudnnGetConvolutionForwardAlgorithm_v7, handle_, p.x, p.w, p.operation, p.y,
              std::size(ranking), &count, ranking);
  return TakeFirstThatFits(std::span(ranking, count), c, p.operation, p.forward,
                           [&](auto algorithm, size_t* bytes) {
                             return cudnnGetConvolutionForwardWorkspaceSize(
                                 handle_, p.x, p.w, p.operation, p.y, algorithm, bytes);
                           });
}

}  // namespace memfit::cuda
