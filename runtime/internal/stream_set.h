// StreamSet, the streams and events of one Frame. It carries out the cross-stream waits that the
// Program lists, and captures and replays segments of device steps.
#ifndef MEMFIT_RUNTIME_INTERNAL_STREAM_SET_H_
#define MEMFIT_RUNTIME_INTERNAL_STREAM_SET_H_

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/runtime/internal/program.h"

namespace memfit {

class StreamSet {
 public:
  // `program` must outlive this.
  explicit StreamSet(const Program& program) : program_(program) {}
  // Creates the streams and the events.
  absl::Status Open();

  Stream& operator[](StreamId stream) const { return *streams_[stream]; }

  // Call WaitFor before a step's kernel, to enqueue the waits that the step needs, and Signal after
  // it, to record the step's event. WaitFor assumes that the steps before `since` are done.
  absl::Status WaitFor(StepId step, StepId since = StepId(0));
  absl::Status Signal(StepId step);

  // Blocks the host, once for each device, until nothing is queued.
  absl::Status Join();

  // Like Join, for a run that has already failed. Further errors are dropped.
  void JoinAfterError();

  // Records a segment of one device's steps, each of which `launch` enqueues.
  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      const Program::Segment& segment, absl::FunctionRef<absl::Status(StepId)> launch);

  // Replays the recording that Capture made of `segment`, and waits for it.
  absl::Status Replay(const Program::Segment& segment, Recording& recording);

 private:
  // Makes `waiter` wait for all the work that is queued on `awaited`.
  absl::Status WaitForStream(StreamId waiter, StreamId awaited);
  absl::Status TakeFaults();

  const Program& program_;
  IdVector<StreamId, std::unique_ptr<Stream>> streams_;
  IdVector<StreamId, std::unique_ptr<Event>> ends_;
  IdVector<StepId, std::unique_ptr<Event>> events_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_STREAM_SET_H_
