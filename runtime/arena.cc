#include "memfit/runtime/arena.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "memfit/base/status.h"

namespace memfit {
namespace {

bool IsOversized(const Block& plane, int64_t needed) {
  return plane.size() - needed > std::max(needed, kRetainedBytes);
}

}  // namespace

Arena::Arena(ArenaOptions options) : options_(std::move(options)) {}

void Arena::Release() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

bool Arena::Scavenge() {
  const std::lock_guard lock(mutex_);
  ++round_;
  while (!idle_.empty() && idle_.size() + leased_.size() > 1 && IsStale(idle_.back().used_in))
    idle_.pop_back();
  for (Copy& copy : idle_) DropStalePlanes(copy);
  return HasSurplus();
}

int64_t Arena::bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const Copies* copies : {&idle_, &leased_}) {
    for (const Copy& copy : *copies) {
      for (const Plane& plane : copy.planes) bytes += plane.block.size();
    }
  }
  return bytes;
}

void Arena::DropStalePlanes(Copy& copy) {
  std::erase_if(copy.planes,
                [&](const Plane& plane) { return plane.oversized && IsStale(plane.needed_in); });
}

bool Arena::HasSurplus() const {
  return !idle_.empty() && (idle_.size() + leased_.size() > 1 ||
                            std::ranges::any_of(idle_.front().planes, &Plane::oversized));
}

// After a fork, the child discards all copies. The threads that held leases do not exist there, and
// the planes may be shared mappings that the parent still writes to.
void Arena::DropParentsCopies() {
  if (std::exchange(fork_depth_, ForkDepth()) == ForkDepth()) return;
  idle_.clear();
  leased_.clear();
}

Arena::Lease::Lease(Arena& arena) : arena_(arena), carved_(arena.options_.buffers.size()) {
  const int max_copies = carved_.empty() ? std::max(arena.options_.max_copies, 1) : 1;
  std::unique_lock lock(arena.mutex_);
  arena.DropParentsCopies();
  while (std::ssize(arena.leased_) >= max_copies) {
    const uint32_t returns = arena.returns_;
    lock.unlock();
    arena.returns_.wait(returns);
    lock.lock();
  }
  if (arena.idle_.empty()) arena.idle_.emplace_back();
  copy_ = arena.idle_.begin();
  arena.leased_.splice(arena.leased_.begin(), arena.idle_, copy_);
}

Arena::Lease::~Lease() {
  const std::lock_guard lock(arena_.mutex_);
  for (Plane& plane : copy_->planes) {
    if (!IsOversized(plane.block, plane.taken)) plane.needed_in = arena_.round_;
    plane.oversized = IsOversized(plane.block, std::min(plane.taken, plane.taken_before));
    plane.taken_before = std::exchange(plane.taken, 0);
  }
  // Stale planes are also dropped here, since back-to-back runs seldom leave the copy idle for the
  // scavenger.
  arena_.DropStalePlanes(*copy_);
  copy_->used_in = arena_.round_;
  arena_.idle_.splice(arena_.idle_.begin(), arena_.leased_, copy_);
  if (arena_.HasSurplus()) arena_.scavenger_.Schedule();
  ++arena_.returns_;
  arena_.returns_.notify_one();
}

absl::StatusOr<std::span<std::byte>> Arena::Lease::Take(const Memory& memory, int64_t bytes,
                                                        int64_t alignment) {
  if (bytes == 0) return std::span(NoBytes(alignment), 0);
  const ArenaOptions& options = arena_.options_;
  for (size_t i = 0; i < options.buffers.size(); ++i) {
    if (options.buffers[i].place() != memory.place) continue;
    if (options.buffers[i].read_only()) return Invalid("the arena's buffer is read-only");
    return Carve(i, bytes, alignment);
  }
  std::vector<Plane>& planes = copy_->planes;
  auto plane = std::ranges::find_if(planes, [&](const Plane& candidate) {
    return candidate.taken == 0 && candidate.block.place() == memory.place;
  });
  int64_t taken_before = bytes;
  if (plane != planes.end()) {
    if (plane->block.size() >= bytes && PaddingBefore(plane->block.data(), alignment) == 0) {
      plane->taken = bytes;
      return std::span(plane->block.data(), bytes);
    }
    // Free the old plane before allocating the new one, so that growing never needs both.
    taken_before = plane->taken_before;
    const std::lock_guard lock(arena_.mutex_);
    plane = planes.erase(plane);
  }
  MEMFIT_ASSIGN_OR_RETURN(Block block, Allocate(memory, bytes, alignment));
  const std::lock_guard lock(arena_.mutex_);
  plane = planes.insert(plane, {std::move(block), bytes, taken_before});
  return std::span(plane->block.data(), bytes);
}

void Arena::Lease::Release() {
  const std::lock_guard lock(arena_.mutex_);
  copy_->planes.clear();
  arena_.idle_.clear();
  std::ranges::fill(carved_, 0);
}

std::span<std::byte> Arena::Lease::Carve(size_t buffer, int64_t bytes, int64_t alignment) {
  const Block& block = arena_.options_.buffers[buffer];
  const int64_t start = carved_[buffer] + PaddingBefore(block.data() + carved_[buffer], alignment);
  if (start >= block.size()) return {NoBytes(alignment), 0};
  bytes = std::min(bytes, block.size() - start);
  carved_[buffer] = start + bytes;
  return {block.data() + start, static_cast<size_t>(bytes)};
}

absl::StatusOr<Block> Arena::Lease::Allocate(const Memory& memory, int64_t bytes,
                                             int64_t alignment) {
  std::shared_ptr<Allocator> source = arena_.options_.host_allocator;
  if (source == nullptr || memory.place != Place{}) source = memory.direct;
  absl::StatusOr<Block> block = Block::Allocate(source, bytes, alignment, memory.place);
  if (!block.ok()) {
    arena_.Release();
    if (source == memory.direct && IsWorthTrimming(memory.direct->stats(), bytes)) memory.Trim();
    block = Block::Allocate(source, bytes, alignment, memory.place);
  }
  if (!block.ok()) return block;
  arena_.refusals_ = 0;
  source->MarkScratch(block->data());
  return block;
}

// Whether to empty the pool and retry a failed plane allocation. A run without its arena allocates
// from the pool instead, so a persistent failure must not empty the pool on every run.
bool Arena::Lease::IsWorthTrimming(const AllocatorStats& stats, int64_t bytes) {
  constexpr uint32_t kRunsBetweenTrims = 16;
  if (bytes > stats.limit - stats.in_use) return bytes <= stats.limit;
  return arena_.refusals_++ % kRunsBetweenTrims == 0;
}

}  // namespace memfit
