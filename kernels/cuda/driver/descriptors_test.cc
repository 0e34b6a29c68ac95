// Tests that the real cuBLASLt and cuDNN read our descriptors as intended. This needs no GPU.
#include "memfit/base/internal/testing.h"
#include "memfit/kernels/cuda/driver/blas.h"
#include "memfit/kernels/cuda/driver/dnn.h"

namespace memfit::cuda {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

template <typename T>
T Get(auto getter, const auto& descriptor, auto name) {
  T value = {};
  size_t written = 0;
  EXPECT_EQ(getter(descriptor, name, &value, sizeof(T), &written), CUBLAS_STATUS_SUCCESS);
  return value;
}

std::vector<int64_t> RowsColumnsAndStrides(const GemmDescriptors::MatrixLayout& layout) {
  std::vector<int64_t> numbers;
  for (const auto name : {CUBLASLT_MATRIX_LAYOUT_ROWS, CUBLASLT_MATRIX_LAYOUT_COLS,
                          CUBLASLT_MATRIX_LAYOUT_LD, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET}) {
    numbers.push_back(Get<int64_t>(cublasLtMatrixLayoutGetAttribute, layout, name));
  }
  return numbers;
}

TEST(Descriptors, CublasTakesAProductWithItsRealAlignments) {
  alignas(256) std::byte bytes[256];
  std::byte* const at[] = {bytes, bytes + 8, bytes, nullptr, bytes + 32};
  for (const auto& [precision, compute] :
       {std::pair(Precision::kFloat32, CUBLAS_COMPUTE_32F),
        std::pair(Precision::kTf32, CUBLAS_COMPUTE_32F_FAST_TF32)}) {
    GemmDescriptors made;
    ASSERT_OK(made.Describe({.precision = precision,
                             .m = 4,
                             .n = 5,
                             .k = 6,
                             .batches = 2,
                             .d = {false, 4, 64},
                             .a = {true, 8, 0},
                             .b = {false, 7, 35},
                             .has_bias = true},
                            at));
    EXPECT_THAT(RowsColumnsAndStrides(made.d), ElementsAre(4, 5, 4, 64));
    EXPECT_THAT(RowsColumnsAndStrides(made.a), ElementsAre(6, 4, 8, 0));
    EXPECT_THAT(RowsColumnsAndStrides(made.b), ElementsAre(6, 5, 7, 35));
    EXPECT_EQ(Get<int32_t>(cublasLtMatmulDescGetAttribute, made.operation,
                           CUBLASLT_MATMUL_DESC_COMPUTE_TYPE),
              compute);
    const auto wished = [&](auto name) {
      return Get<uint32_t>(cublasLtMatmulPreferenceGetAttribute, made.preference, name);
    };
    EXPECT_EQ(wished(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES), 8);
    EXPECT_EQ(wished(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES), 4);
    EXPECT_EQ(wished(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES), 32);
  }
}

// Returns the strides that cuDNN gives x.
std::vector<int> ExpectCudnnAgrees(const Convolution& convolution, cudnnMathType_t expected_math) {
  ConvolutionDescriptors made;
  EXPECT_OK(made.Describe(convolution));
  int rank = convolution.rank;
  std::vector<int> extents(rank), strides(rank);
  EXPECT_EQ(
      cudnnGetConvolutionNdForwardOutputDim(made.operation, made.x, made.w, rank, extents.data()),
      CUDNN_STATUS_SUCCESS);
  EXPECT_THAT(extents, ElementsAreArray(convolution.y.data(), rank));
  cudnnMathType_t math = {};
  EXPECT_EQ(cudnnGetConvolutionMathType(made.operation, &math), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(math, expected_math);
  cudnnDataType_t type = {};
  EXPECT_EQ(cudnnGetTensorNdDescriptor(made.x, rank, &type, &rank, extents.data(), strides.data()),
            CUDNN_STATUS_SUCCESS);
  return strides;
}

TEST(Descriptors, CudnnAgreesOnExtentsAndStrides) {
  Convolution convolution{.x = {2, 6, 9, 8, 5},
                          .w = {4, 3, 3, 2, 3},
                          .y = {2, 4, 5, 6, 3},
                          .pads = {1, 0, 0},
                          .strides = {2, 1, 1},
                          .dilations = {1, 2, 1},
                          .groups = 2};
  EXPECT_THAT(ExpectCudnnAgrees(convolution, CUDNN_FMA_MATH), ElementsAre(432, 72, 8, 1));
  convolution.precision = Precision::kFloat16;
  convolution.channels_last = true;
  EXPECT_THAT(ExpectCudnnAgrees(convolution, CUDNN_TENSOR_OP_MATH), ElementsAre(432, 1, 48, 6));
  convolution.rank = 5;
  EXPECT_THAT(ExpectCudnnAgrees(convolution, CUDNN_TENSOR_OP_MATH),
              ElementsAre(2160, 1, 240, 30, 6));
}

TEST(Algorithms, CudnnMayNotTransformAConvolution) {
  EXPECT_TRUE(SumsDirectly(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM));
  EXPECT_TRUE(SumsDirectly(CUDNN_CONVOLUTION_BWD_DATA_ALGO_1));
  for (const auto each :
       {CUDNN_CONVOLUTION_FWD_ALGO_FFT, CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING,
        CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED}) {
    EXPECT_FALSE(SumsDirectly(each)) << each;
  }
  for (const auto each :
       {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING,
        CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD,
        CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED}) {
    EXPECT_FALSE(SumsDirectly(each)) << each;
  }
}

}  // namespace
}  // namespace memfit::cuda
