// Pool, a caching allocator that keeps freed blocks for reuse. It serves outputs and dynamic
// storages.
//
// Sizes are rounded up to a size class, with eight classes for each power of two. A request takes,
// in constant time, the most recently freed block of the smallest class that has one, up to twice
// the requested size. Blocks are never split, so each can be returned upstream on its own. The pool
// writes nothing into them, so they may be device memory.
#ifndef MEMFIT_RUNTIME_POOL_H_
#define MEMFIT_RUNTIME_POOL_H_

#include <array>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "memfit/base/fork.h"
#include "memfit/base/scavenger.h"
#include "memfit/base/spin_lock.h"
#include "memfit/runtime/allocator.h"

namespace memfit {

// The pool holds at most three times its peak use plus 1 MiB, and keeps that bound by evicting the
// blocks that have been idle longest. It evicts all idle blocks before it reports that it is out of
// memory. Beyond kRetainedBytes, a block that stays idle is returned within two seconds.
class Pool final : public Allocator {
 public:
  explicit Pool(std::shared_ptr<Allocator> upstream, int64_t limit = kNoLimit)
      : upstream_(std::move(upstream)), stats_{.limit = limit} {}
  ~Pool() override;

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  // Like Allocate, for a block that will soon be freed. Instead of growing, the pool may return a
  // much larger idle block, so that a run touches less memory and gets more cache hits. That can
  // raise the bound from three times the peak to four.
  absl::StatusOr<std::byte*> AllocateBriefly(int64_t bytes, int64_t alignment);

  // Gives every idle block back upstream.
  void Trim();

  // Gives back the blocks that have been idle since the previous call, down to kRetainedBytes.
  // Returns whether more than that is still idle. The scavenger's thread calls this.
  bool Scavenge();

  AllocatorStats stats() const;

 private:
  static constexpr int kClasses = 512;  // Enough for any int64_t.

  struct Chunk {
    std::byte* data = nullptr;
    int64_t bytes = 0;
    int64_t alignment = 0;
    int size_class = 0;  // The largest class that this chunk can serve.
    uint64_t freed_at = 0;
    Chunk* next_idle = nullptr;
  };

  void CountInUse(int64_t bytes);
  absl::StatusOr<std::byte*> Serve(int64_t bytes, int64_t alignment, bool briefly);
  std::byte* TakeIdle(int64_t bytes, int64_t alignment, bool briefly);
  absl::StatusOr<std::byte*> Grow(int64_t bytes, int64_t alignment);
  absl::StatusOr<std::byte*> AddChunk(int64_t bytes, int64_t alignment);
  bool HasSurplus() const { return stats_.reserved - lent_ > kRetainedBytes; }
  void EvictDownTo(int64_t reserved);
  void GiveBack(const Chunk& chunk);

  const std::shared_ptr<Allocator> upstream_;
  mutable ForkSafe<SpinLock> lock_;
  AllocatorStats stats_;
  int64_t lent_ = 0;  // The bytes of the chunks that are in use.
  uint64_t clock_ = 0;
  uint64_t scavenged_at_ = 0;
  absl::flat_hash_map<std::byte*, std::unique_ptr<Chunk>> chunks_;  // In use or idle.
  std::array<Chunk*, kClasses> idle_{};  // A list for each class, the newest first.
  Scavenger scavenger_{[this] { return Scavenge(); }};
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_POOL_H_
