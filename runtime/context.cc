#include "memfit/runtime/context.h"

#include "memfit/base/status.h"
#include "memfit/runtime/host/host_device.h"

namespace memfit {
namespace {

Memory MakeAllocatorStack(const std::shared_ptr<Device>& device, bool pinned,
                          const MemoryOptions& options) {
  Place place = device->place();
  place.pinned = pinned;
  std::shared_ptr<Allocator> system = options.allocator;
  if (system == nullptr) system = pinned ? device->pinned_memory() : device->memory();
  auto direct = std::make_shared<DirectAllocator>(system, options.limit);
  auto pool = std::make_shared<Pool>(direct);
  return {place, device, direct, pool, std::make_shared<StreamCache>(pool)};
}

}  // namespace

void Memory::Trim() const {
  cache->Drain();
  pool->Trim();
}

Context::Context(const MemoryOptions& host)
    : host_(MakeAllocatorStack(NewHostDevice(), /*pinned=*/false, host)),
      memories_{{host_.place, host_}} {}

absl::Status Context::AddDevice(const std::shared_ptr<Device>& device, const MemoryOptions& memory,
                                const MemoryOptions& pinned) {
  const std::lock_guard lock(mutex_);
  if (memories_.contains(device->place())) {
    return Invalid("the context already has the device ", ToString(device->place()));
  }
  for (const Memory& added :
       {MakeAllocatorStack(device, false, memory), MakeAllocatorStack(device, true, pinned)}) {
    memories_[added.place] = added;
  }
  return absl::OkStatus();
}

absl::StatusOr<Memory> Context::Find(Place place) const {
  const std::lock_guard lock(mutex_);
  const auto found = memories_.find(place);
  if (found == memories_.end()) return Invalid("the context has no device ", ToString(place));
  return found->second;
}

}  // namespace memfit
