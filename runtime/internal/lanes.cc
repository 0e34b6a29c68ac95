#include "memfit/runtime/internal/lanes.h"

#include <algorithm>
#include <ranges>

#include "memfit/base/status.h"

namespace memfit {

absl::Status Lanes::Open() {
  for (const std::shared_ptr<Device>& device : program_.lanes) {
    MEMFIT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, device->NewStream());
    MEMFIT_ASSIGN_OR_RETURN(std::unique_ptr<Event> end, device->NewEvent());
    streams_.Add(std::move(stream));
    ends_.Add(std::move(end));
  }
  events_.resize(program_.steps.size());
  for (const StepId step : program_.steps.ids()) {
    if (!program_.steps[step].records) continue;
    MEMFIT_ASSIGN_OR_RETURN(events_[step], program_.lanes[program_.steps[step].lane]->NewEvent());
  }
  return absl::OkStatus();
}

absl::Status Lanes::WaitFor(StepId step, StepId since) {
  for (const StepId earlier : program_.steps[step].waits) {
    if (earlier < since) continue;
    MEMFIT_RETURN_IF_ERROR(streams_[program_.steps[step].lane]->Wait(*events_[earlier]));
  }
  return absl::OkStatus();
}

absl::Status Lanes::Signal(StepId step) {
  return events_[step] ? streams_[program_.steps[step].lane]->Record(*events_[step])
                       : absl::OkStatus();
}

// Each stream is joined into the next one of its device.
absl::Status Lanes::Join() {
  for (const LaneId lane : streams_.ids()) {
    const auto next = std::find(program_.lanes.begin() + lane.index() + 1, program_.lanes.end(),
                                program_.lanes[lane]);
    MEMFIT_RETURN_IF_ERROR(next == program_.lanes.end()
                               ? streams_[lane]->Synchronize()
                               : Follow(LaneId(next - program_.lanes.begin()), lane));
  }
  return TakeFaults();
}

void Lanes::Abandon() {
  for (const std::unique_ptr<Stream>& stream : streams_) stream->Synchronize().IgnoreError();
  TakeFaults().IgnoreError();
}

absl::StatusOr<std::unique_ptr<Recording>> Lanes::Capture(
    const Program::Segment& segment, absl::FunctionRef<absl::Status(StepId)> launch) {
  const LaneId origin = segment.lanes[0];
  const auto others = segment.lanes | std::views::drop(1);
  return streams_[origin]->Capture([&] {
    for (const LaneId lane : others) MEMFIT_RETURN_IF_ERROR(Follow(lane, origin));
    for (const StepId step : segment.steps()) {
      MEMFIT_RETURN_IF_ERROR(WaitFor(step, segment.begin));
      MEMFIT_RETURN_IF_ERROR(launch(step));
      MEMFIT_RETURN_IF_ERROR(Signal(step));
    }
    for (const LaneId lane : others) MEMFIT_RETURN_IF_ERROR(Follow(origin, lane));
    return absl::OkStatus();
  });
}

absl::Status Lanes::Replay(const Program::Segment& segment, Recording& recording) {
  Stream& stream = *streams_[segment.lanes[0]];
  MEMFIT_RETURN_IF_ERROR(stream.Replay(recording));
  MEMFIT_RETURN_IF_ERROR(stream.Synchronize());
  return TakeFaults();
}

absl::Status Lanes::Follow(LaneId follower, LaneId leader) {
  MEMFIT_RETURN_IF_ERROR(streams_[leader]->Record(*ends_[leader]));
  return streams_[follower]->Wait(*ends_[leader]);
}

absl::Status Lanes::TakeFaults() {
  absl::Status status;
  for (const std::unique_ptr<Stream>& stream : streams_) {
    if (absl::Status fault = stream->TakeFault(); !fault.ok()) {
      status.Update(At(std::move(fault), "a kernel on ", ToString(stream->device().place())));
    }
  }
  return status;
}

}  // namespace memfit
