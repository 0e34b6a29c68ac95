#include "memfit/kernels/cuda/driver/cuda_stream.h"

#include <optional>

#include "memfit/kernels/cuda/driver/blas.h"
#include "memfit/kernels/cuda/driver/calls.h"
#include "memfit/kernels/cuda/driver/dnn.h"
#include "memfit/kernels/cuda/driver/launch.h"
#include "memfit/kernels/cuda/gpu_stream.h"
#include "memfit/runtime/block.h"

namespace memfit::cuda {
namespace {

// A CUDA call on a thread with no context creates one on GPU 0. So each class here makes its own
// GPU current for every call. Its `closing` member does so while its handles are destroyed, and
// must be declared before them.
struct CudaEvent final : Event {
  explicit CudaEvent(int device_number) : number(device_number) {}
  ~CudaEvent() override { closing.emplace(number); }

  // A device that has failed runs nothing more, so its work counts as done.
  bool Done() override {
    const CurrentDevice current(number);
    const cudaError_t error = cudaEventQuery(handle);
    if (error != cudaSuccess) cudaGetLastError();
    return error != cudaErrorNotReady;
  }

  absl::Status Synchronize() override {
    const CurrentDevice current(number);
    MEMFIT_RETURN_IF_ERROR(current.status());
    return Check(cudaEventSynchronize(handle), "cudaEventSynchronize");
  }

  const int number;
  std::optional<CurrentDevice> closing;
  Owned<cudaEvent_t, cudaEventDestroy> handle;
};

struct CudaRecording final : Recording {
  explicit CudaRecording(int device_number) : number(device_number) {}
  ~CudaRecording() override { closing.emplace(number); }

  const int number;
  std::optional<CurrentDevice> closing;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph;
};

class CudaStream final : public GpuStream {
 public:
  explicit CudaStream(GpuDevice& device) : device_(device) {}

  // Kernels that are still queued may write to the Fault record, so this waits for them.
  ~CudaStream() override {
    closing_.emplace(device_.place().number);
    if (has_kernels_) Synchronize().IgnoreError();
  }

  absl::Status Open() {
    MEMFIT_CALL(cudaDeviceGetAttribute, &architecture_, cudaDevAttrComputeCapabilityMajor,
                device_.place().number);
    // A non-blocking stream does not synchronise with the legacy default stream.
    MEMFIT_CALL(cudaStreamCreateWithFlags, stream_.out(), cudaStreamNonBlocking);
    // Under unified addressing, mapped host memory has the same address on the device.
    MEMFIT_ASSIGN_OR_RETURN(fault_, Block::Allocate(device_.pinned_memory(), sizeof(Fault)));
    fault() = {};
    return absl::OkStatus();
  }

  Device& device() override { return device_; }
  Fault& fault() override { return *reinterpret_cast<Fault*>(fault_.data()); }

  absl::Status Copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    return Do("cudaMemcpyAsync",
              [&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_); });
  }

  absl::Status Record(Event& event) override {
    const auto* const own = dynamic_cast<CudaEvent*>(&event);
    if (own == nullptr) return Invalid("the event is another device's");
    return Do("cudaEventRecord", [&] { return cudaEventRecord(own->handle, stream_); });
  }

  absl::Status Wait(Event& event) override {
    const auto* const own = dynamic_cast<CudaEvent*>(&event);
    if (own == nullptr) return event.Synchronize();
    return Do("cudaStreamWaitEvent",
              [&] { return cudaStreamWaitEvent(stream_, own->handle, cudaEventWaitDefault); });
  }

  absl::Status Synchronize() override {
    return Do("cudaStreamSynchronize", [&] { return cudaStreamSynchronize(stream_); });
  }

  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      absl::FunctionRef<absl::Status()> enqueue) override {
    const CurrentDevice current(device_.place().number);
    MEMFIT_RETURN_IF_ERROR(current.status());
    const auto lock = LockCaptures();
    // In thread-local mode, other threads may go on allocating.
    MEMFIT_CALL(cudaStreamBeginCapture, stream_, cudaStreamCaptureModeThreadLocal);
    absl::Status status = enqueue();
    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    status.Update(Check(cudaStreamEndCapture(stream_, graph.out()), "cudaStreamEndCapture"));
    MEMFIT_RETURN_IF_ERROR(status);
    auto recording = std::make_unique<CudaRecording>(device_.place().number);
    MEMFIT_CALL(cudaGraphInstantiate, recording->graph.out(), graph, /*flags=*/0);
    return recording;
  }

  absl::Status Replay(Recording& recording) override {
    return Do("cudaGraphLaunch", [&] {
      return cudaGraphLaunch(static_cast<CudaRecording&>(recording).graph, stream_);
    });
  }

  absl::Status Enqueue(const Grid& grid, Addresses at) override {
    has_kernels_ = true;
    return Do("cudaLaunchKernel",
              [&] { return LaunchGrid(grid, at, stream_, /*early=*/architecture_ >= 9); });
  }

  absl::Status Enqueue(const Gemm& gemm, Addresses at) override {
    return WhileCurrent([&] { return blas_.Enqueue(gemm, at, stream_); });
  }

  absl::Status Enqueue(const Convolution& convolution, Addresses at) override {
    return WhileCurrent([&] { return dnn_.Enqueue(convolution, at, stream_); });
  }

  absl::Status EnqueueCustom(absl::FunctionRef<absl::Status(void*)> work) override {
    return WhileCurrent([&] { return work(static_cast<cudaStream_t>(stream_)); });
  }

 private:
  absl::Status WhileCurrent(absl::FunctionRef<absl::Status()> work) {
    const CurrentDevice current(device_.place().number);
    return current.status().ok() ? work() : current.status();
  }

  absl::Status Do(std::string_view function, absl::FunctionRef<cudaError_t()> call) {
    return WhileCurrent([&] { return Check(call(), function); });
  }

  GpuDevice& device_;
  std::optional<CurrentDevice> closing_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Block fault_;
  int architecture_ = 0;
  bool has_kernels_ = false;
  Blas blas_;
  Dnn dnn_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> NewCudaStream(GpuDevice& device) {
  auto stream = std::make_unique<CudaStream>(device);
  MEMFIT_RETURN_IF_ERROR(stream->Open());
  return stream;
}

absl::StatusOr<std::unique_ptr<Event>> NewCudaEvent(int device_number) {
  auto event = std::make_unique<CudaEvent>(device_number);
  MEMFIT_CALL(cudaEventCreateWithFlags, event->handle.out(), cudaEventDisableTiming);
  return event;
}

}  // namespace memfit::cuda
