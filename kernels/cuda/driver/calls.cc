#include "memfit/kernels/cuda/driver/calls.h"

#include "absl/status/statusor.h"
#include "cudaTypedefs.h"

namespace memfit::cuda {
namespace {

// The driver's functions for contexts. They are looked up and not linked, so that this library
// loads where there is no driver.
struct ContextCalls {
  PFN_cuCtxGetCurrent_v4000 get;
  PFN_cuCtxSetCurrent_v4000 set;
};

absl::StatusOr<ContextCalls> FindContextCalls() {
  constexpr unsigned kVersion = 4000;  // The API version of the two PFN types.
  void *get = nullptr, *set = nullptr;
  MEMFIT_CALL(cudaGetDriverEntryPointByVersion, "cuCtxGetCurrent", &get, kVersion,
              cudaEnableDefault);
  MEMFIT_CALL(cudaGetDriverEntryPointByVersion, "cuCtxSetCurrent", &set, kVersion,
              cudaEnableDefault);
  if (get == nullptr || set == nullptr) {
    return absl::InternalError("the NVIDIA driver lacks cuCtxGetCurrent or cuCtxSetCurrent");
  }
  return ContextCalls{reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(get),
                      reinterpret_cast<PFN_cuCtxSetCurrent_v4000>(set)};
}

// The result is never destroyed, since a caller's static object may free GPU memory at exit.
const absl::StatusOr<ContextCalls>& TheContextCalls() {
  static const auto* const calls = new absl::StatusOr<ContextCalls>(FindContextCalls());
  return *calls;
}

}  // namespace

absl::Status Check(cudaError_t error, std::string_view function) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat(function, ": ", cudaGetErrorString(error))};
}

std::unique_lock<std::recursive_mutex> LockCaptures() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

CurrentDevice::CurrentDevice(int number) { status_ = Bind(number); }

// Restoring with cudaSetDevice would create a context on GPU 0 for a thread that had none.
CurrentDevice::~CurrentDevice() {
  if (previous_) TheContextCalls()->set(*previous_);
}

absl::Status CurrentDevice::Bind(int number) {
  MEMFIT_RETURN_IF_ERROR(TheContextCalls().status());
  CUcontext context = nullptr;
  if (const CUresult result = TheContextCalls()->get(&context); result != CUDA_SUCCESS) {
    return absl::InternalError(absl::StrCat("cuCtxGetCurrent: error ", result));
  }
  previous_ = context;
  // This call is needed even for the runtime's current device, since a new thread has no context.
  return Check(cudaSetDevice(number), "cudaSetDevice");
}

}  // namespace memfit::cuda
