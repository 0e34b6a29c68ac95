// The devices of a program, and the allocators of each.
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

// The stack of allocators for one place. Each stands on the one before it.
struct Memory {
  Place place;
  std::shared_ptr<Device> device;
  std::shared_ptr<DirectAllocator> direct;  // Arenas. It sees every byte, and holds the limit.
  std::shared_ptr<Pool> pool;               // Outputs and dynamic blocks.
  std::shared_ptr<StreamCache> cache;       // Blocks that queued work uses.

  // Gives back everything that is cached and not in use.
  void Trim() const;
};

struct MemoryOptions {
  std::shared_ptr<Allocator> allocator;  // Takes the place of the device's own.
  int64_t limit = kNoLimit;
};

// Thread-safe. What it hands out may outlive it.
class Context {
 public:
  // Starts with the host alone.
  explicit Context(const MemoryOptions& host = {});

  // Adds the device's own place and its pinned one. Refuses a kind and number that it already has.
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
