// The Device, Stream and Event interfaces, through which the executor drives an accelerator. They
// follow CUDA's model: a device has its own memory, and streams of work that run asynchronously.
//
// Work on one stream runs in order. Work on two streams runs in any order, or at once, unless an
// event separates it. A call that enqueues returns before the work is done, so the bytes that it
// names must stay as they are until then.
#ifndef MEMFIT_RUNTIME_DEVICE_H_
#define MEMFIT_RUNTIME_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/runtime/allocator.h"
#include "memfit/runtime/place.h"

namespace memfit {

class Device;

// A marker in a stream, like a CUDA event. An event that was never recorded is done. It may outlive
// its stream, but not its device. Not thread-safe.
class Event {
 public:
  virtual ~Event() = default;

  // Whether all the work before the point has run. Never blocks.
  virtual bool Done() = 0;

  // Blocks the host until Done() is true.
  virtual absl::Status Synchronize() = 0;
};

// Work that was captured once and can be replayed many times, like a CUDA graph. It always uses the
// addresses that it was captured with. Must not outlive its device.
class Recording {
 public:
  virtual ~Recording() = default;
};

// An in-order queue of work. Must not outlive its device. Work that is queued when it is destroyed
// still runs. Not thread-safe, but different threads may use different streams.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual Device& device() = 0;

  // Enqueues a copy. Each side may be in device or host memory. The ranges must not overlap.
  virtual absl::Status Copy(std::byte* to, const std::byte* from, int64_t bytes) = 0;

  // Records `event`, which must belong to this device, at the current end of the queue. Waits that
  // were enqueued earlier still refer to the event's previous position.
  virtual absl::Status Record(Event& event) = 0;

  // Makes later work on this stream wait for `event`. This blocks the host only if the device
  // cannot wait asynchronously: if it is the host, or if the event belongs to another kind of
  // device.
  virtual absl::Status Wait(Event& event) = 0;

  // Blocks the host until the queue is empty, and reports any work of this device that failed, on
  // whichever stream: the executor synchronises only one stream of each device.
  virtual absl::Status Synchronize() = 0;

  // Returns and clears any error that this stream's kernels found in their data, such as an index
  // out of range. Unlike a failure, such a fault leaves the device usable. The queue must be empty.
  virtual absl::Status TakeFault() { return absl::OkStatus(); }

  // Records what `enqueue` puts on this stream, without running it. Another stream joins the
  // capture by waiting for an event of this one, which must then wait for all of that stream's work
  // before the capture ends. `enqueue` must not block the host, allocate, or wait for an event from
  // before the capture.
  virtual absl::StatusOr<std::unique_ptr<Recording>> Capture(
      absl::FunctionRef<absl::Status()> /*enqueue*/) {
    return absl::UnimplementedError("this device makes no recordings");
  }

  // `recording` comes from a stream of this device.
  virtual absl::Status Replay(Recording& /*recording*/) {
    return absl::UnimplementedError("this device makes no recordings");
  }
};

// Thread-safe, and always owned by a shared_ptr.
class Device : public std::enable_shared_from_this<Device> {
 public:
  virtual ~Device() = default;

  // The place of the device's own memory. A kCpu device does its work before each call returns.
  virtual Place place() const = 0;

  // The uncached system allocators for device memory and for pinned host memory, which may be slow.
  // Freeing does not wait for queued work. They may outlive the device.
  virtual std::shared_ptr<Allocator> memory() = 0;
  virtual std::shared_ptr<Allocator> pinned_memory() = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> NewEvent() = 0;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_DEVICE_H_
