// Arena owns the large buffers into which a plan's offsets point. Any number of plans can share
// one.
//
// A run leases one copy of the arena. A copy has one contiguous buffer, called a plane, for each
// memory space, such as one on the host and one on a GPU. A plane is as large as the largest plan
// that has used it recently. A plan does not rely on a plane's address between runs, so a plane can
// be replaced or released whenever no run holds it.
#ifndef MEMFIT_RUNTIME_ARENA_H_
#define MEMFIT_RUNTIME_ARENA_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "memfit/base/fork.h"
#include "memfit/base/scavenger.h"
#include "memfit/runtime/block.h"
#include "memfit/runtime/context.h"

namespace memfit {

struct ArenaOptions {
  // Runs that overlap in time get a copy each, up to this many. Further runs wait their turn.
  int max_copies = std::numeric_limits<int>::max();

  // The allocator for planes in ordinary host memory, such as a MappedFileAllocator. The default is
  // the context's direct allocator.
  std::shared_ptr<Allocator> host_allocator;

  // Caller-owned memory: at most one block for each place, at any alignment. All the planes of that
  // place are carved from its block. If any block is given, the arena has only one copy.
  std::vector<Block> buffers;
};

// Thread-safe. It must outlive its leases. The child of a fork allocates planes of its own.
class Arena {
 public:
  class Lease;

  explicit Arena(ArenaOptions options = {});

  // Frees the planes that no run holds. The next run allocates them again.
  void Release();

  // Frees memory that no run has needed since the previous call: every copy but the most recently
  // used, and planes that are much larger than recent runs need. Returns whether such memory is
  // left for a later call. The scavenger's thread calls this.
  bool Scavenge();

  // The bytes allocated for all copies, excluding the caller's buffers.
  int64_t bytes() const;

 private:
  struct Plane {
    Block block;
    int64_t taken = 0;         // The bytes that the current lease uses.
    int64_t taken_before = 0;  // The bytes that the previous lease used.
    bool oversized = false;    // Whether it was far too large for either of the last two leases.
    int64_t needed_in = 0;     // The last round (see round_) in which a lease needed its size.
  };
  struct Copy {
    std::vector<Plane> planes;
    int64_t used_in = 0;  // The round in which its last lease ended.
  };
  using Copies = std::list<Copy>;  // Moving a list's node allocates nothing.

  // These four methods require mutex_ to be held.
  bool IsStale(int64_t round) const { return round_ - round >= 2; }
  void DropStalePlanes(Copy& copy);
  bool HasSurplus() const;
  void DropParentsCopies();

  const ArenaOptions options_;
  mutable ForkSafeMutex mutex_;
  Copies idle_;  // The most recently used first.
  Copies leased_;
  std::atomic<uint32_t> returns_ = 0;  // Counts ended leases. Runs that need a copy wait on it.
  // Counts consecutive failed allocations that were within the memory limit.
  std::atomic<uint32_t> refusals_ = 0;
  int64_t round_ = 0;             // Counts the calls of Scavenge.
  int fork_depth_ = ForkDepth();  // Identifies the process that made the copies.
  Scavenger scavenger_{[this] { return Scavenge(); }};
};

// Exclusive use of one copy of the arena, for one run. A lease allocates nothing once the copy is
// large enough.
class Arena::Lease {
 public:
  explicit Lease(Arena& arena);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Returns a plane of `bytes` that this lease has not taken yet, with undefined contents. The
  // result is shorter only if it comes from a caller's buffer that is too small.
  absl::StatusOr<std::span<std::byte>> Take(const Memory& memory, int64_t bytes, int64_t alignment);

  // Frees every plane of this copy, taken or not, and the idle copies too.
  void Release();

 private:
  std::span<std::byte> Carve(size_t buffer, int64_t bytes, int64_t alignment);
  absl::StatusOr<Block> Allocate(const Memory& memory, int64_t bytes, int64_t alignment);
  bool IsWorthTrimming(const AllocatorStats& stats, int64_t bytes);

  Arena& arena_;
  Copies::iterator copy_;
  absl::InlinedVector<int64_t, 8> carved_;  // The bytes taken from each of the caller's buffers.
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_ARENA_H_
