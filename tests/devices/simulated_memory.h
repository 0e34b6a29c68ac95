// The address space of a simulated device.
#ifndef MEMFIT_TESTS_DEVICES_SIMULATED_MEMORY_H_
#define MEMFIT_TESTS_DEVICES_SIMULATED_MEMORY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "memfit/runtime/host/host_allocator.h"

namespace memfit {

// Device memory whose addresses are not mapped, so host code that touches one crashes. No address
// is reused, so a use after free is always detected.
class SimulatedMemory final : public Allocator {
 public:
  explicit SimulatedMemory(int32_t device_number);
  ~SimulatedMemory() override;

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  // Returns the host memory that backs a device range. A host address is returned unchanged.
  absl::StatusOr<std::byte*> Translate(const std::byte* address, int64_t bytes);

  static bool IsHosts(const std::byte* address);

  int64_t allocations() const { return allocations_; }

 private:
  std::atomic<int64_t> allocations_ = 0;
  std::mutex mutex_;
  uintptr_t next_;
  std::map<uintptr_t, std::vector<std::byte>> blocks_;
};

// Host memory that can tell whether an address is in one of its blocks, and so counts as pinned.
class SimulatedPinnedMemory final : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  bool Holds(const std::byte* address);

  int64_t allocations() const { return allocations_; }

 private:
  std::atomic<int64_t> allocations_ = 0;
  HostAllocator host_;
  std::mutex mutex_;
  std::map<const std::byte*, const std::byte*> starts_;  // By each block's end.
};

}  // namespace memfit

#endif  // MEMFIT_TESTS_DEVICES_SIMULATED_MEMORY_H_
