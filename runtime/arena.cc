#include "memfit/runtime/arena.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"

namespace memfit {

Arena::Arena(ArenaOptions options) : options_(std::move(options)) {}

void Arena::Release() {
  std::unique_lock lock(mutex_);
  std::list<Copy> idle = std::exchange(idle_, {});
  lock.unlock();
  for (Copy& copy : idle) Discard(copy);
}

int64_t Arena::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

void Arena::Discard(Copy& copy) {
  for (const Plane& plane : copy) Account(-plane.block.size());
  copy.clear();
}

void Arena::Account(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes;
}

Arena::Lease::Lease(Arena& arena) : arena_(arena), carved_(arena.options_.buffers.size()) {
  const int max_copies = carved_.empty() ? std::max(arena.options_.max_copies, 1) : 1;
  std::unique_lock lock(arena.mutex_);
  arena.returned_.wait(lock, [&] { return arena.leased_ < max_copies; });
  if (arena.idle_.empty()) arena.idle_.emplace_back();
  copy_.splice(copy_.begin(), arena.idle_, arena.idle_.begin());
  ++arena.leased_;
}

Arena::Lease::~Lease() {
  for (Plane& plane : copy_.front()) plane.taken = false;
  const std::lock_guard lock(arena_.mutex_);
  arena_.idle_.splice(arena_.idle_.begin(), copy_);
  --arena_.leased_;
  arena_.returned_.notify_one();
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
  Copy& planes = copy_.front();
  auto plane = std::ranges::find_if(planes, [&](const Plane& candidate) {
    return !candidate.taken && candidate.block.place() == memory.place;
  });
  if (plane != planes.end()) {
    if (plane->block.size() >= bytes && PaddingBefore(plane->block.data(), alignment) == 0) {
      plane->taken = true;
      return std::span(plane->block.data(), bytes);
    }
    // The old plane goes first, so that growing never needs both.
    arena_.Account(-plane->block.size());
    plane = planes.erase(plane);
  }
  MEMFIT_ASSIGN_OR_RETURN(Block block, Allocate(memory, bytes, alignment));
  arena_.Account(bytes);
  return std::span(planes.insert(plane, {std::move(block), true})->block.data(), bytes);
}

void Arena::Lease::Release() {
  arena_.Discard(copy_.front());
  arena_.Release();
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
  if (block.ok()) arena_.refusals_ = 0;
  return block;
}

// A run that falls back lives on the pool, so a refusal that lasts must not empty that every time.
bool Arena::Lease::IsWorthTrimming(const AllocatorStats& stats, int64_t bytes) {
  constexpr uint32_t kRunsBetweenTrims = 16;
  if (bytes > stats.limit - stats.in_use) return bytes <= stats.limit;
  return arena_.refusals_++ % kRunsBetweenTrims == 0;
}

}  // namespace memfit
