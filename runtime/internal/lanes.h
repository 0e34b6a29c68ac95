// The streams and events of one frame, and its recordings. Internal to the executor.
#ifndef MEMFIT_RUNTIME_INTERNAL_LANES_H_
#define MEMFIT_RUNTIME_INTERNAL_LANES_H_

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/runtime/internal/program.h"

namespace memfit {

class Lanes {
 public:
  // `program` must outlive this.
  explicit Lanes(const Program& program) : program_(program) {}
  absl::Status Open();

  Stream& operator[](LaneId lane) const { return *streams_[lane]; }

  // What goes before a step's kernel, and what after it. Steps before `since` are known to be done.
  absl::Status WaitFor(StepId step, StepId since = StepId(0));
  absl::Status Signal(StepId step);

  // Blocks the host, once for each device, until nothing is queued.
  absl::Status Join();

  // The same for a run that already has an error to report.
  void Abandon();

  // Records a segment of one device's steps, each of which `launch` enqueues.
  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      const Program::Segment& segment, absl::FunctionRef<absl::Status(StepId)> launch);

  // Runs such a recording, and waits for it.
  absl::Status Replay(const Program::Segment& segment, Recording& recording);

 private:
  // Makes one lane wait for all that another has queued.
  absl::Status Follow(LaneId follower, LaneId leader);
  absl::Status TakeFaults();

  const Program& program_;
  IdVector<LaneId, std::unique_ptr<Stream>> streams_;
  IdVector<LaneId, std::unique_ptr<Event>> ends_;
  IdVector<StepId, std::unique_ptr<Event>> events_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_LANES_H_
