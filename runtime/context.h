// Context, the registry of an application's devices and of the allocators for each of their
// memories.
#ifndef MEMFIT_RUNTIME_CONTEXT_H_
#define MEMFIT_RUNTIME_CONTEXT_H_

#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "memfit/base/fork.h"
#include "memfit/runtime/device.h"
#include "memfit/runtime/direct_allocator.h"
#include "memfit/runtime/pool.h"
#include "memfit/runtime/stream_cache.h"

namespace memfit {

// The stack of allocators for one Place: a device's own memory, or its pinned memory. Each
// allocator's upstream is the one listed before it.
struct Memory {
  Place place;
  std::shared_ptr<Device> device;
  std::shared_ptr<DirectAllocator> direct;  // Serves arenas, counts bytes, and enforces the limit.
  std::shared_ptr<Pool> pool;               // Serves outputs and dynamic storages.
  std::shared_ptr<StreamCache> cache;       // Serves blocks that asynchronous device work uses.

  // Gives back everything that is cached and not in use.
  void Trim() const;
};

struct MemoryOptions {
  std::shared_ptr<Allocator> allocator;  // Replaces the device's own allocator.
  int64_t limit = kNoLimit;
};

// Thread-safe. The allocators that it returns may outlive it.
class Context {
 public:
  // Starts with the host alone.
  explicit Context(const MemoryOptions& host = {});

  // Registers the device's own memory and its pinned host memory. Fails if the context already has
  // a device of that kind and number.
  absl::Status AddDevice(const std::shared_ptr<Device>& device, const MemoryOptions& memory = {},
                         const MemoryOptions& pinned = {});

  absl::StatusOr<Memory> Find(Place place) const;
  const Memory& host() const { return host_; }

 private:
  const Memory host_;
  mutable ForkSafeMutex mutex_;
  std::map<Place, Memory> memories_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_CONTEXT_H_
