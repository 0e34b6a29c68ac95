#include "memfit/runtime/spill_arena.h"

#include <algorithm>

#include "absl/log/check.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {

absl::StatusOr<std::byte*> SpillArena::Allocate(int64_t bytes, int64_t alignment) {
  if (bytes > kMaxAllocation) return OutOfMemory(bytes, kMaxAllocation);
  const std::lock_guard lock(mutex_);
  if (used_ == 0) StartCycle();
  std::byte* data = Bump(bytes, alignment);
  Block holder = plane_;
  if (data == nullptr) {
    MEMFIT_ASSIGN_OR_RETURN(holder, Block::Allocate(upstream_, bytes, alignment));
    data = holder.data();
    spilled_ += bytes;
  }
  used_ = std::min(AlignUp(used_, alignment) + bytes, kMaxAllocation);
  alignment_ = std::max(alignment_, alignment);
  live_[data] = {bytes, std::move(holder)};
  return data;
}

void SpillArena::Free(std::byte* data, int64_t /*bytes*/, int64_t /*alignment*/) {
  const std::lock_guard lock(mutex_);
  CHECK_EQ(live_.erase(data), 1) << "the block is not this arena's";
}

void SpillArena::EndCycle() {
  const std::lock_guard lock(mutex_);
  constexpr int kUnderusedCyclesToShrink = 16;
  if (used_ > wanted_ / 2) {
    wanted_ = std::max(wanted_, used_);
    underuse_ = {};
  } else {
    underuse_ = {underuse_.cycles + 1, std::max(underuse_.most_used, used_)};
    if (underuse_.cycles == kUnderusedCyclesToShrink)
      wanted_ = std::exchange(underuse_, {}).most_used;
  }
  cursor_ = used_ = spilled_ = 0;
}

int64_t SpillArena::plane_bytes() const {
  const std::lock_guard lock(mutex_);
  return plane_.size();
}

int64_t SpillArena::spilled_bytes() const {
  const std::lock_guard lock(mutex_);
  return spilled_;
}

void SpillArena::StartCycle() {
  if (!ShouldReplacePlane()) return;
  plane_ = {};
  cursor_ = 0;
  // Without a plane everything spills, and the next cycle tries again.
  plane_ = Block::Allocate(upstream_, wanted_, alignment_).value_or(Block());
}

// Survivors, the blocks still live from earlier cycles, keep a replaced plane allocated. To bound
// that waste, a plane with survivors is replaced only if they fill half of it or the next plane
// would be twice as large.
bool SpillArena::ShouldReplacePlane() const {
  int64_t survivors = 0;
  const auto end = live_.lower_bound(plane_.data() + plane_.size());
  for (auto it = live_.lower_bound(plane_.data()); it != end; ++it) survivors += it->second.bytes;
  if (survivors > 0) return 2 * survivors >= plane_.size() || wanted_ >= 2 * plane_.size();
  return wanted_ != plane_.size() || PaddingBefore(plane_.data(), alignment_) != 0;
}

std::byte* SpillArena::Bump(int64_t bytes, int64_t alignment) {
  for (auto next = live_.lower_bound(plane_.data() + cursor_);; ++next) {
    const int64_t start = cursor_ + PaddingBefore(plane_.data() + cursor_, alignment);
    if (bytes > plane_.size() - start) return nullptr;
    if (next == live_.end() || next->first >= plane_.data() + start + bytes) {
      cursor_ = start + bytes;
      return plane_.data() + start;
    }
    cursor_ = next->first - plane_.data() + next->second.bytes;
  }
}

}  // namespace memfit
