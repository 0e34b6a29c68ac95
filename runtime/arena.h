// The graph-sized buffers that runs work in, shared by any number of plans.
//
// A run leases one copy of the arena, which has a plane for each memory space: a host and device
// pair, say. A plane is as large as the largest plan that has used it lately. Plans keep no address
// between runs, so a plane can be replaced or released whenever no run holds it.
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

  // Where planes in the host's ordinary memory come from, in place of the context's direct
  // allocator: a MappedFileAllocator, say.
  std::shared_ptr<Allocator> host_allocator;

  // The caller's own memory, at most one block for each place, at any alignment. All the planes
  // of that place lie in it. With any of these there is only one copy.
  std::vector<Block> buffers;
};

// Thread-safe. It must outlive its leases. The child of a fork allocates planes of its own.
class Arena {
 public:
  class Lease;

  explicit Arena(ArenaOptions options = {});

  // Frees the planes that no run holds. The next run allocates them again.
  void Release();

  // Frees what no run has needed since the previous call: every copy but the one used last, and
  // planes that are much larger than the latest runs need. Returns whether any such are left for a
  // later call. The scavenger's thread calls this.
  bool Scavenge();

  // What it has allocated, over all copies. The caller's buffers do not count.
  int64_t bytes() const;

 private:
  struct Plane {
    Block block;
    int64_t taken = 0;         // The bytes that the current lease has taken of it.
    int64_t taken_before = 0;  // Those that the lease before took.
    bool oversized = false;    // For one of the last two leases.
    int64_t needed_in = 0;     // The last round in which it was not oversized for a lease.
  };
  struct Copy {
    std::vector<Plane> planes;
    int64_t used_in = 0;  // The round in which its last lease ended.
  };
  using Copies = std::list<Copy>;  // Moving a list's node allocates nothing.

  // These need the lock.
  bool IsStale(int64_t round) const { return round_ - round >= 2; }
  void DropStalePlanes(Copy& copy);
  bool HasSurplus() const;
  void DropParentsCopies();

  const ArenaOptions options_;
  mutable ForkSafeMutex mutex_;
  Copies idle_;  // The most recently used first.
  Copies leased_;
  std::atomic<uint32_t> returns_ = 0;   // Counts the leases that have ended, for runs that wait.
  std::atomic<uint32_t> refusals_ = 0;  // In a row, of an allocation that was within the limit.
  int64_t round_ = 0;                   // Counts the calls of Scavenge.
  int fork_depth_ = ForkDepth();        // Of the process that made the copies.
  Scavenger scavenger_{[this] { return Scavenge(); }};
};

// One copy, held for one run. Once the copy is large enough, nothing here allocates.
class Arena::Lease {
 public:
  explicit Lease(Arena& arena);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // A plane of `bytes` that this lease has not taken yet, with undefined contents. Fewer bytes are
  // given only from a caller's buffer that has no more.
  absl::StatusOr<std::span<std::byte>> Take(const Memory& memory, int64_t bytes, int64_t alignment);

  // Frees every plane of this copy, taken or not, and the idle copies too.
  void Release();

 private:
  std::span<std::byte> Carve(size_t buffer, int64_t bytes, int64_t alignment);
  absl::StatusOr<Block> Allocate(const Memory& memory, int64_t bytes, int64_t alignment);
  bool IsWorthTrimming(const AllocatorStats& stats, int64_t bytes);

  Arena& arena_;
  Copies::iterator copy_;
  absl::InlinedVector<int64_t, 8> carved_;  // Of each of the caller's buffers.
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_ARENA_H_
