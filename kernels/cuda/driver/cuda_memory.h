// The Allocator for GPU memory (cudaMalloc) and for pinned host memory (cudaHostAlloc).
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_CUDA_MEMORY_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_CUDA_MEMORY_H_

#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "memfit/runtime/allocator.h"

namespace memfit::cuda {

// Allocate and Free may stall every stream, so runs reach them only through an arena or a pool.
class CudaMemory final : public Allocator {
 public:
  CudaMemory(int number, bool pinned) : number_(number), pinned_(pinned) {}

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

 private:
  absl::StatusOr<std::byte*> DriverAllocate(int64_t bytes) const;
  void DriverFree(std::byte* start) const;

  const int number_;
  const bool pinned_;
  std::mutex mutex_;
  // For each block that was padded for alignment, the address that the driver returned.
  absl::flat_hash_map<std::byte*, std::byte*> starts_;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_CUDA_MEMORY_H_
