#include "memfit/runtime/internal/stream_set.h"

#include <algorithm>
#include <ranges>

#include "memfit/base/status.h"

namespace memfit {

absl::Status StreamSet::Open() {
  for (const std::shared_ptr<Device>& device : program_.stream_devices) {
    MEMFIT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, device->NewStream());
    MEMFIT_ASSIGN_OR_RETURN(std::unique_ptr<Event> end, device->NewEvent());
    streams_.Add(std::move(stream));
    ends_.Add(std::move(end));
  }
  events_.resize(program_.steps.size());
  for (const StepId step : program_.steps.ids()) {
    if (!program_.steps[step].records) continue;
    MEMFIT_ASSIGN_OR_RETURN(events_[step],
                            program_.stream_devices[program_.steps[step].stream]->NewEvent());
  }
  return absl::OkStatus();
}

absl::Status StreamSet::WaitFor(StepId step, StepId since) {
  for (const StepId earlier : program_.steps[step].waits) {
    if (earlier < since) continue;
    MEMFIT_RETURN_IF_ERROR(streams_[program_.steps[step].stream]->Wait(*events_[earlier]));
  }
  return absl::OkStatus();
}

absl::Status StreamSet::Signal(StepId step) {
  return events_[step] ? streams_[program_.steps[step].stream]->Record(*events_[step])
                       : absl::OkStatus();
}

// Each stream is awaited by the next stream of its device, and the host waits only for the last.
absl::Status StreamSet::Join() {
  for (const StreamId id : streams_.ids()) {
    const auto next = std::find(program_.stream_devices.begin() + id.index() + 1,
                                program_.stream_devices.end(), program_.stream_devices[id]);
    MEMFIT_RETURN_IF_ERROR(
        next == program_.stream_devices.end()
            ? streams_[id]->Synchronize()
            : WaitForStream(StreamId(next - program_.stream_devices.begin()), id));
  }
  return TakeFaults();
}

void StreamSet::JoinAfterError() {
  for (const std::unique_ptr<Stream>& stream : streams_) stream->Synchronize().IgnoreError();
  TakeFaults().IgnoreError();
}

absl::StatusOr<std::unique_ptr<Recording>> StreamSet::Capture(
    const Program::Segment& segment, absl::FunctionRef<absl::Status(StepId)> launch) {
  const StreamId origin = segment.streams[0];
  const auto others = segment.streams | std::views::drop(1);
  return streams_[origin]->Capture([&] {
    for (const StreamId id : others) MEMFIT_RETURN_IF_ERROR(WaitForStream(id, origin));
    for (const StepId step : segment.steps()) {
      MEMFIT_RETURN_IF_ERROR(WaitFor(step, segment.begin));
      MEMFIT_RETURN_IF_ERROR(launch(step));
      MEMFIT_RETURN_IF_ERROR(Signal(step));
    }
    for (const StreamId id : others) MEMFIT_RETURN_IF_ERROR(WaitForStream(origin, id));
    return absl::OkStatus();
  });
}

absl::Status StreamSet::Replay(const Program::Segment& segment, Recording& recording) {
  Stream& stream = *streams_[segment.streams[0]];
  MEMFIT_RETURN_IF_ERROR(stream.Replay(recording));
  MEMFIT_RETURN_IF_ERROR(stream.Synchronize());
  return TakeFaults();
}

absl::Status StreamSet::WaitForStream(StreamId waiter, StreamId awaited) {
  MEMFIT_RETURN_IF_ERROR(streams_[awaited]->Record(*ends_[awaited]));
  return streams_[waiter]->Wait(*ends_[awaited]);
}

absl::Status StreamSet::TakeFaults() {
  absl::Status status;
  for (const std::unique_ptr<Stream>& stream : streams_) {
    if (absl::Status fault = stream->TakeFault(); !fault.ok()) {
      status.Update(At(std::move(fault), "a kernel on ", ToString(stream->device().place())));
    }
  }
  return status;
}

}  // namespace memfit
