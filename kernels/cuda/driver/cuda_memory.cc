#include "memfit/kernels/cuda/driver/cuda_memory.h"

#include <unistd.h>

#include "memfit/kernels/cuda/driver/calls.h"

namespace memfit::cuda {

// The driver aligns to 256 bytes at least, so padding is rare.
absl::StatusOr<std::byte*> CudaMemory::Allocate(int64_t bytes, int64_t alignment) {
  const CurrentDevice current(number_);
  MEMFIT_RETURN_IF_ERROR(current.status());
  MEMFIT_ASSIGN_OR_RETURN(std::byte * start, DriverAllocate(bytes));
  if (PaddingBefore(start, alignment) == 0) return start;
  DriverFree(start);
  MEMFIT_ASSIGN_OR_RETURN(start, DriverAllocate(bytes + alignment));
  std::byte* const data = start + PaddingBefore(start, alignment);
  const std::lock_guard lock(mutex_);
  starts_[data] = start;
  return data;
}

void CudaMemory::Free(std::byte* data, int64_t /*bytes*/, int64_t /*alignment*/) {
  std::unique_lock lock(mutex_);
  if (const auto padded = starts_.extract(data)) data = padded.mapped();
  lock.unlock();
  const CurrentDevice current(number_);
  DriverFree(data);
}

absl::StatusOr<std::byte*> CudaMemory::DriverAllocate(int64_t bytes) const {
  void* start = nullptr;
  if (pinned_) {
    // If asked for more than is installed, the driver may be slow to fail, and its error varies.
    const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (bytes > installed) return OutOfMemory(bytes, installed);
    MEMFIT_CALL(cudaHostAlloc, &start, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
  } else if (absl::Status status = Check(cudaMalloc(&start, bytes), "cudaMalloc"); !status.ok()) {
    if (!absl::IsResourceExhausted(status)) return status;
    size_t available = 0, total = 0;
    MEMFIT_CALL(cudaMemGetInfo, &available, &total);
    return OutOfMemory(bytes, available);
  }
  return static_cast<std::byte*>(start);
}

// Freeing fails only after a sticky error, which the streams report, or as the process ends.
void CudaMemory::DriverFree(std::byte* start) const {
  const auto lock = LockCaptures();
  Check(pinned_ ? cudaFreeHost(start) : cudaFree(start), "cudaFree").IgnoreError();
}

}  // namespace memfit::cuda
