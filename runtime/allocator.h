// Where bytes come from. Allocators stack: each takes its bytes from an upstream one, and keeps
// that one alive.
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

// The most that may be asked of an allocator, in bytes or in alignment. Sums of a few such sizes
// cannot overflow.
inline constexpr int64_t kMaxAllocation = int64_t{1} << 56;

// Implementations must be thread-safe.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // `bytes` is positive and `alignment` is a power of two. The bytes are not initialised.
  virtual absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) = 0;

  // Takes back what Allocate gave for these same arguments.
  virtual void Free(std::byte* data, int64_t bytes, int64_t alignment) = 0;

  // Says that the child of a fork will do nothing with a block but free it, so that an allocator of
  // shared mappings need not copy the block for the child.
  virtual void MarkScratch(std::byte* /*data*/) {}
};

struct AllocatorStats {
  int64_t in_use = 0;        // Asked for and not yet freed.
  int64_t reserved = 0;      // Taken from upstream and not yet given back.
  int64_t peak = 0;          // The most that has been in use.
  int64_t limit = kNoLimit;  // On `reserved`.
};

// How far `data` is below the next multiple of `alignment`.
inline int64_t PaddingBefore(const void* data, int64_t alignment) {
  return -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
}

// The address of zero bytes: aligned and not null, but with nothing behind it.
inline std::byte* NoBytes(int64_t alignment) {
  return reinterpret_cast<std::byte*>(alignment);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_ALLOCATOR_H_
