#include "memfit/runtime/host/host_device.h"

#include <algorithm>

#include "memfit/runtime/host/host_allocator.h"

namespace memfit {
namespace {

class HostEvent final : public Event {
 public:
  bool Done() override { return true; }
  absl::Status Synchronize() override { return absl::OkStatus(); }
};

class HostStream final : public Stream {
 public:
  explicit HostStream(Device& device) : device_(device) {}

  Device& device() override { return device_; }
  absl::Status Copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    std::copy_n(from, bytes, to);
    return absl::OkStatus();
  }
  absl::Status Record(Event& /*event*/) override { return absl::OkStatus(); }
  absl::Status Wait(Event& event) override { return event.Synchronize(); }
  absl::Status Synchronize() override { return absl::OkStatus(); }

 private:
  Device& device_;
};

class HostDevice final : public Device {
 public:
  Place place() const override { return {}; }
  std::shared_ptr<Allocator> memory() override { return std::make_shared<HostAllocator>(); }
  std::shared_ptr<Allocator> pinned_memory() override { return memory(); }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<HostStream>(*this);
  }
  absl::StatusOr<std::unique_ptr<Event>> NewEvent() override {
    return std::make_unique<HostEvent>();
  }
};

}  // namespace

std::shared_ptr<Device> NewHostDevice() { return std::make_shared<HostDevice>(); }

}  // namespace memfit
