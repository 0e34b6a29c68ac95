// Helpers for calling NVIDIA's libraries: error codes as statuses, owners for handles, and the
// thread's current device.
#ifndef MEMFIT_KERNELS_CUDA_DRIVER_CALLS_H_
#define MEMFIT_KERNELS_CUDA_DRIVER_CALLS_H_

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "cuda.h"
#include "cuda_runtime_api.h"
#include "memfit/base/status.h"

// Returns from the function if the call fails, with the callee's name.
#define MEMFIT_CALL(function, ...) MEMFIT_RETURN_IF_ERROR(Check(function(__VA_ARGS__), #function))

namespace memfit::cuda {

// Converts an error of the CUDA runtime to a status. It also clears the thread's last error, which
// a library's next check would take for its own. A sticky error, which has corrupted the context,
// cannot be cleared, and comes back from every later call.
absl::Status Check(cudaError_t error, std::string_view function);

// Owns a handle, which a creating function writes through `out()`.
template <typename Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() {
    if (handle_ != nullptr) kDestroy(handle_);
  }

  Handle* out() { return &handle_; }
  operator Handle() const { return handle_; }

 private:
  Handle handle_ = nullptr;
};

// Synchronising a device is an error while any of its streams is being captured, whatever the
// thread or the mode of capture, and it spoils the capture too. So this lock is held by a capture,
// and by each call that may synchronise: freeing memory, and making or destroying a library's
// handle. It is one for the process, because all models on a GPU share its context.
std::unique_lock<std::recursive_mutex> LockCaptures();

template <auto kDestroy, typename Handle>
void DestroyBetweenCaptures(Handle handle) {
  const auto lock = LockCaptures();
  kDestroy(handle);
}

// Makes a GPU's context the thread's current one for a scope. The destructor restores the context
// that the thread had before, or none.
class CurrentDevice {
 public:
  explicit CurrentDevice(int number);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

  const absl::Status& status() const { return status_; }

 private:
  absl::Status Bind(int number);

  std::optional<CUcontext> previous_;  // Null if the thread had none.
  absl::Status status_;
};

// The largest power of two, up to 256, that divides the address.
inline uint32_t AlignmentOf(const void* address) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(address) | 256;
  return bits & -bits;
}

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_DRIVER_CALLS_H_
