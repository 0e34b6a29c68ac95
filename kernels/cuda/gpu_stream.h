// The interface through which the CUDA kernels enqueue work: our own kernels, cuBLASLt products and
// cuDNN convolutions. The code in driver/ implements it, and so does the simulated GPU of the
// tests, so all code that uses it can run without a GPU.
#ifndef MEMFIT_KERNELS_CUDA_GPU_STREAM_H_
#define MEMFIT_KERNELS_CUDA_GPU_STREAM_H_

#include <array>
#include <compare>
#include <cstdint>
#include <utility>

#include "memfit/kernels/bounds.h"
#include "memfit/kernels/cuda/grids/grid.h"
#include "memfit/runtime/device.h"

namespace memfit::cuda {

// The alignment of every storage on the device. The libraries require it of their workspaces.
inline constexpr int64_t kAlignment = 256;

enum class Precision : uint8_t { kFloat32, kTf32, kFloat16 };  // All accumulate in float32.

// D = alpha op(A) op(B) + bias, in cuBLAS's terms: matrices are column-major, D is m by n, and the
// bias has one element for each of its rows. Addresses: D, A, B, the workspace, and the bias.
struct Gemm {
  struct Matrix {
    friend auto operator<=>(const Matrix&, const Matrix&) = default;

    bool transposed = false;
    int64_t leading = 1;  // The leading dimension: the stride between stored columns.
    int64_t batch_stride = 0;
  };

  friend auto operator<=>(const Gemm&, const Gemm&) = default;

  Precision precision = Precision::kFloat32;
  int64_t m = 1, n = 1, k = 1;
  int32_t batches = 1;
  Matrix d, a, b;
  float alpha = 1;  // Not NaN.
  bool has_bias = false;
  int64_t workspace_bytes = 0;
};

// In cuDNN's terms: y is the cross-correlation of x with the filters w, or, going backward, x is
// the gradient from y, which is a transposed convolution. All three are dense. Addresses: the one
// that is written, the one that is read, w, and the workspace.
struct Convolution {
  friend auto operator<=>(const Convolution&, const Convolution&) = default;

  Precision precision = Precision::kFloat32;
  bool backward = false;
  bool channels_last = false;
  int rank = 4;  // Or 5.
  std::array<int, 5> x = {}, w = {}, y = {};
  std::array<int, 3> pads = {}, strides = {}, dilations = {};  // The pads are on both sides.
  int groups = 1;
  int64_t workspace_bytes = 0;
};

// Each Enqueue has read its arguments by the time that it returns.
class GpuStream : public Stream {
 public:
  virtual absl::Status Enqueue(const Grid& grid, Addresses at) = 0;

  // These return Unimplemented, and enqueue nothing, if the library has no algorithm that fits the
  // workspace.
  virtual absl::Status Enqueue(const Gemm& gemm, Addresses at) = 0;
  virtual absl::Status Enqueue(const Convolution& convolution, Addresses at) = 0;

  // Calls `work` with the cudaStream_t, while the device is the current one.
  virtual absl::Status EnqueueCustom(absl::FunctionRef<absl::Status(void* stream)> work) = 0;

  // The record in which kernels report a bad index. Both the host and the device can address it.
  virtual Fault& fault() = 0;

  absl::Status TakeFault() final {
    Fault taken = std::exchange(fault(), {});
    return taken.raised == 0 ? absl::OkStatus() : NormalizeIndex(taken.index, taken.extent);
  }
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GPU_STREAM_H_
