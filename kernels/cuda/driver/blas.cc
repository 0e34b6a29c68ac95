#include "memfit/kernels/cuda/driver/blas.h"

#include <algorithm>
#include <numeric>

namespace memfit::cuda {
namespace {

absl::Status Check(cublasStatus_t status, std::string_view function) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat(function, ": ", cublasLtGetStatusString(status));
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return absl::UnimplementedError(message);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) return absl::ResourceExhaustedError(message);
  return absl::InternalError(message);
}

// The type of `value` must be the one that cublasLt.h gives for the attribute.
template <typename T>
absl::Status Set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name, T value) {
  MEMFIT_CALL(cublasLtMatmulDescSetAttribute, operation, name, static_cast<const void*>(&value),
              sizeof(T));
  return absl::OkStatus();
}

template <typename T>
absl::Status Set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, T value) {
  MEMFIT_CALL(cublasLtMatrixLayoutSetAttribute, layout, name, &value, sizeof(T));
  return absl::OkStatus();
}

template <typename T>
absl::Status Set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t name,
                 T value) {
  MEMFIT_CALL(cublasLtMatmulPreferenceSetAttribute, preference, name, &value, sizeof(T));
  return absl::OkStatus();
}

// Creates a matrix's layout. `rows` and `columns` are those of op(matrix), whereas the layout
// describes the matrix as it is stored.
absl::Status CreateLayout(const Gemm& gemm, const Gemm::Matrix& matrix, int64_t rows,
                          int64_t columns, cublasLtMatrixLayout_t* layout) {
  if (matrix.transposed) std::swap(rows, columns);
  const cudaDataType type = gemm.precision == Precision::kFloat16 ? CUDA_R_16F : CUDA_R_32F;
  MEMFIT_CALL(cublasLtMatrixLayoutCreate, layout, type, rows, columns, matrix.leading);
  if (gemm.batches == 1) return absl::OkStatus();
  MEMFIT_RETURN_IF_ERROR(Set<int32_t>(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, gemm.batches));
  return Set<int64_t>(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
}

// A batch is as aligned as the least aligned of its matrices.
Blas::Alignments AlignmentsOf(const Gemm& gemm, Addresses at) {
  const int64_t width = gemm.precision == Precision::kFloat16 ? 2 : 4;
  const auto of_batch = [&](const void* first, const Gemm::Matrix& matrix) -> uint32_t {
    return std::gcd(AlignmentOf(first), matrix.batch_stride * width);
  };
  return {of_batch(at[0], gemm.d), of_batch(at[1], gemm.a), of_batch(at[2], gemm.b),
          AlignmentOf(at[4])};
}

absl::Status CreatePreference(const Gemm& gemm, const Blas::Alignments& alignments,
                              cublasLtMatmulPreference_t* preference) {
  MEMFIT_CALL(cublasLtMatmulPreferenceCreate, preference);
  const std::pair<cublasLtMatmulPreferenceAttributes_t, uint32_t> settings[] = {
      // For float16, excludes the split-K schemes that keep partial sums in the output's type.
      {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, gemm.precision == Precision::kFloat16
                                                       ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                                                       : CUBLASLT_REDUCTION_SCHEME_MASK},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignments[1]},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignments[2]},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignments[0]},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, std::min(alignments[0], alignments[3])}};
  for (const auto& [name, value] : settings)
    MEMFIT_RETURN_IF_ERROR(Set<uint32_t>(*preference, name, value));
  return Set<uint64_t>(*preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, gemm.workspace_bytes);
}

}  // namespace

absl::Status GemmDescriptors::Describe(const Gemm& gemm, Addresses at) {
  const cublasComputeType_t compute =
      gemm.precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  MEMFIT_CALL(cublasLtMatmulDescCreate, operation.out(), compute, CUDA_R_32F);
  for (const auto& [name, matrix] : {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, gemm.a),
                                     std::pair(CUBLASLT_MATMUL_DESC_TRANSB, gemm.b)}) {
    MEMFIT_RETURN_IF_ERROR(
        Set<int32_t>(operation, name, matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  }
  if (gemm.has_bias) {
    MEMFIT_RETURN_IF_ERROR(
        Set<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS));
    // The heuristics take the bias's alignment from its address.
    MEMFIT_RETURN_IF_ERROR(Set<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, at[4]));
  }
  MEMFIT_RETURN_IF_ERROR(CreateLayout(gemm, gemm.a, gemm.m, gemm.k, a.out()));
  MEMFIT_RETURN_IF_ERROR(CreateLayout(gemm, gemm.b, gemm.k, gemm.n, b.out()));
  MEMFIT_RETURN_IF_ERROR(CreateLayout(gemm, gemm.d, gemm.m, gemm.n, d.out()));
  return CreatePreference(gemm, AlignmentsOf(gemm, at), preference.out());
}

absl::Status Blas::Enqueue(const Gemm& gemm, Addresses at, cudaStream_t stream) {
  std::byte *const d = at[0], *const a = at[1], *const b = at[2], *const workspace = at[3];
  const std::byte* const bias = at[4];
  if (handle_ == nullptr) {
    const auto lock = LockCaptures();
    MEMFIT_CALL(cublasLtCreate, handle_.out());
  }
  const std::pair key(gemm, AlignmentsOf(gemm, at));
  if (!prepared_.contains(key)) {
    Prepared prepared;
    MEMFIT_RETURN_IF_ERROR(prepared.Describe(gemm, at));
    absl::Status status = ChooseAlgorithm(prepared);
    if (!status.ok() && !absl::IsUnimplemented(status)) return status;
    prepared_.emplace(key, std::move(prepared));
  }
  const Prepared& prepared = prepared_.at(key);
  if (!prepared.algorithm) return absl::UnimplementedError("cuBLASLt has no algorithm for it");
  if (gemm.has_bias) {
    MEMFIT_RETURN_IF_ERROR(
        Set<const void*>(prepared.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias));
  }
  const float beta = 0;  // So C, for which D stands in, is not read.
  MEMFIT_CALL(cublasLtMatmul, handle_, prepared.operation, &gemm.alpha, a, prepared.a, b,
              prepared.b, &beta, d, prepared.d, d, prepared.d, &*prepared.algorithm, workspace,
              gemm.workspace_bytes, stream);
  return absl::OkStatus();
}

absl::Status Blas::ChooseAlgorithm(Prepared& prepared) {
  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;
  MEMFIT_CALL(cublasLtMatmulAlgoGetHeuristic, handle_, prepared.operation, prepared.a, prepared.b,
              prepared.d, prepared.d, prepared.preference, /*requestedAlgoCount=*/1, &best, &found);
  if (found > 0 && best.state == CUBLAS_STATUS_SUCCESS) prepared.algorithm = best.algo;
  return absl::OkStatus();
}

}  // namespace memfit::cuda
