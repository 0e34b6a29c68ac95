// The Allocator interface, through which the runtime gets all its memory. Allocators stack, as in
// RMM: each takes its bytes from an upstream allocator, which it keeps alive.
#ifndef MEMFIT_RUNTIME_ALLOCATOR_H_
#define MEMFIT_RUNTIME_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "memfit/base/bytes.h"

namespace memfit {

inline constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kDefaultAlignment = 64;

// The largest size or alignment that may be requested. Sums of a few such sizes cannot overflow.
inline constexpr int64_t kMaxAllocation = int64_t{1} << 56;

// Implementations must be thread-safe.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // `bytes` is positive and `alignment` is a power of two. The bytes are not initialised.
  virtual absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) = 0;

  // Frees a block. `bytes` and `alignment` must be those that it was allocated with.
  virtual void Free(std::byte* data, int64_t bytes, int64_t alignment) = 0;

  // Declares that the child of a fork will only ever free this block, so that an allocator of
  // shared mappings need not copy it for the child.
  virtual void MarkScratch(std::byte* /*data*/) {}
};

struct AllocatorStats {
  int64_t in_use = 0;        // Bytes requested and not yet freed.
  int64_t reserved = 0;      // Bytes currently held from the upstream allocator.
  int64_t peak = 0;          // The maximum of `in_use` so far.
  int64_t limit = kNoLimit;  // The cap on `reserved`.
};

// The number of bytes from `data` up to the next multiple of `alignment`.
inline int64_t PaddingBefore(const void* data, int64_t alignment) {
  return -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
}

// The address for an empty block. It is aligned and not null, and must not be dereferenced.
inline std::byte* NoBytes(int64_t alignment) {
  return reinterpret_cast<std::byte*>(alignment);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_ALLOCATOR_H_
