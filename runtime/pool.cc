#include "memfit/runtime/pool.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <ranges>
#include <vector>

#include "absl/log/check.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr int kClassesPerDoubling = 8;
constexpr int64_t kSlack = int64_t{1} << 20;

// The classes are the numbers with four significant bits, as in a tiny floating-point format.
int64_t BytesOfClass(int size_class) {
  if (size_class < kClassesPerDoubling) return size_class;
  return int64_t{kClassesPerDoubling + size_class % kClassesPerDoubling}
         << (size_class / kClassesPerDoubling - 1);
}

int ClassAtMost(int64_t bytes) {
  const int shift = std::max<int>(std::bit_width(static_cast<uint64_t>(bytes)) - 4, 0);
  return shift * kClassesPerDoubling + (bytes >> shift);
}

int ClassAtLeast(int64_t bytes) { return ClassAtMost(bytes - 1) + 1; }

}  // namespace

Pool::~Pool() {
  scavenger_.Cancel();
  Trim();
}

absl::StatusOr<std::byte*> Pool::Allocate(int64_t bytes, int64_t alignment) {
  return Serve(bytes, alignment, /*briefly=*/false);
}

absl::StatusOr<std::byte*> Pool::AllocateBriefly(int64_t bytes, int64_t alignment) {
  return Serve(bytes, alignment, /*briefly=*/true);
}

inline absl::StatusOr<std::byte*> Pool::Serve(int64_t bytes, int64_t alignment, bool briefly) {
  const std::lock_guard guard(lock_);
  std::byte* const data = TakeIdle(bytes, alignment, briefly);
  if (data == nullptr) [[unlikely]]
    return Grow(bytes, alignment);
  CountInUse(bytes);
  return data;
}

void Pool::Free(std::byte* data, int64_t bytes, int64_t /*alignment*/) {
  const std::lock_guard guard(lock_);
  const auto found = chunks_.find(data);
  CHECK(found != chunks_.end()) << "the block is not this pool's";
  Chunk& chunk = *found->second;
  chunk.freed_at = ++clock_;
  chunk.next_idle = std::exchange(idle_[chunk.size_class], &chunk);
  stats_.in_use -= bytes;
  lent_ -= chunk.bytes;
  if (HasSurplus()) scavenger_.Schedule();
}

void Pool::Trim() {
  const std::lock_guard guard(lock_);
  EvictDownTo(0);
}

bool Pool::Scavenge() {
  const std::lock_guard guard(lock_);
  for (Chunk*& list : std::views::reverse(idle_)) {
    Chunk** link = &list;
    while (*link != nullptr && (*link)->freed_at > scavenged_at_) link = &(*link)->next_idle;
    while (*link != nullptr && HasSurplus()) GiveBack(*std::exchange(*link, (*link)->next_idle));
  }
  scavenged_at_ = clock_;
  return HasSurplus();
}

AllocatorStats Pool::stats() const {
  const std::lock_guard guard(lock_);
  return stats_;
}

void Pool::CountInUse(int64_t bytes) {
  stats_.in_use += bytes;
  stats_.peak = std::max(stats_.peak, stats_.in_use);
}

inline std::byte* Pool::TakeIdle(int64_t bytes, int64_t alignment, bool briefly) {
  const int first = ClassAtLeast(bytes);
  const int last = std::min(first + (briefly ? 8 : 1) * kClassesPerDoubling, kClasses - 1);
  for (int size_class = first; size_class <= last; ++size_class) {
    for (Chunk** link = &idle_[size_class]; *link != nullptr; link = &(*link)->next_idle) {
      const Chunk& chunk = **link;
      if (chunk.alignment < alignment) continue;
      const bool wasteful = size_class > first + kClassesPerDoubling;
      if (wasteful && 2 * (lent_ + chunk.bytes) > 3 * stats_.peak) return nullptr;
      *link = chunk.next_idle;
      lent_ += chunk.bytes;
      return chunk.data;
    }
  }
  return nullptr;
}

absl::StatusOr<std::byte*> Pool::Grow(int64_t bytes, int64_t alignment) {
  if (bytes > kMaxAllocation) return OutOfMemory(bytes, kMaxAllocation);
  const int64_t rounded = BytesOfClass(ClassAtLeast(bytes));
  const int64_t peak = std::max(stats_.peak, stats_.in_use + bytes);
  // Evicting well below the bound spreads the cost of a sort over many requests.
  if (stats_.reserved + rounded > 3 * peak + kSlack) EvictDownTo(5 * peak / 2 - rounded);
  alignment = std::max(alignment, kDefaultAlignment);
  absl::StatusOr<std::byte*> data = AddChunk(rounded, alignment);
  if (!data.ok()) {
    EvictDownTo(0);
    data = AddChunk(rounded, alignment);
  }
  if (!data.ok() && bytes < rounded) data = AddChunk(bytes, alignment);
  if (data.ok()) CountInUse(bytes);
  return data;
}

absl::StatusOr<std::byte*> Pool::AddChunk(int64_t bytes, int64_t alignment) {
  const int64_t available = stats_.limit - stats_.reserved;
  if (bytes > available) return OutOfMemory(bytes, available);
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const data, upstream_->Allocate(bytes, alignment));
  chunks_[data] = std::make_unique<Chunk>(Chunk{data, bytes, alignment, ClassAtMost(bytes)});
  stats_.reserved += bytes;
  lent_ += bytes;
  return data;
}

void Pool::EvictDownTo(int64_t reserved) {
  std::vector<Chunk*> idle;
  for (Chunk*& list : idle_) {
    for (; list != nullptr; list = list->next_idle) idle.push_back(list);
  }
  std::ranges::sort(idle, {}, &Chunk::freed_at);
  for (Chunk* chunk : idle) {
    if (stats_.reserved <= reserved) {
      chunk->next_idle = std::exchange(idle_[chunk->size_class], chunk);
      continue;
    }
    GiveBack(*chunk);
  }
}

void Pool::GiveBack(const Chunk& chunk) {
  upstream_->Free(chunk.data, chunk.bytes, chunk.alignment);
  stats_.reserved -= chunk.bytes;
  chunks_.erase(chunks_.find(chunk.data));
}

}  // namespace memfit
