#include "memfit/runtime/stream_cache.h"

#include <algorithm>

#include "absl/log/check.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

// How many freed blocks one request looks at, so that its cost does not grow with the backlog.
constexpr int kMaxScanned = 32;

}  // namespace

absl::StatusOr<std::byte*> StreamCache::Allocate(int64_t bytes, int64_t alignment) {
  GiveBackFinished();
  absl::StatusOr<std::byte*> data = upstream_->Allocate(bytes, alignment);
  if (!data.ok()) {
    Drain();
    MEMFIT_ASSIGN_OR_RETURN(data, upstream_->Allocate(bytes, alignment));
  }
  const std::lock_guard lock(mutex_);
  in_use_[*data] = {*data, bytes, alignment, {}};
  return data;
}

absl::StatusOr<std::byte*> StreamCache::AllocateFor(std::span<Stream* const> streams, int64_t bytes,
                                                    int64_t alignment) {
  std::unique_lock lock(mutex_);
  auto entry = freed_.end();
  for (int scanned = 0; scanned < kMaxScanned && entry != freed_.begin(); ++scanned) {
    --entry;
    if (entry->bytes < bytes || entry->bytes / 2 > bytes || entry->alignment < alignment) continue;
    for (Stream* stream : streams) {
      for (const Use& use : entry->uses) MEMFIT_RETURN_IF_ERROR(stream->Wait(*use.event));
    }
    std::byte* const data = entry->data;
    in_use_[data] = {data, entry->bytes, entry->alignment, {}};
    freed_.erase(entry);
    return data;
  }
  lock.unlock();
  return Allocate(bytes, alignment);
}

absl::Status StreamCache::RecordUse(const std::byte* inside, Stream& stream) {
  const std::lock_guard lock(mutex_);
  auto found = in_use_.upper_bound(inside);
  found = found == in_use_.begin() ? in_use_.end() : std::prev(found);
  if (found == in_use_.end() || inside >= found->first + found->second.bytes) {
    return Invalid("the address is in no block that this cache has handed out");
  }
  ForgetFinishedUses(found->second);
  MEMFIT_ASSIGN_OR_RETURN(std::unique_ptr<Event> event, stream.device().NewEvent());
  MEMFIT_RETURN_IF_ERROR(stream.Record(*event));
  found->second.uses.push_back({stream.device().shared_from_this(), std::move(event)});
  return absl::OkStatus();
}

void StreamCache::Free(std::byte* data, int64_t /*bytes*/, int64_t /*alignment*/) {
  const std::lock_guard lock(mutex_);
  auto node = in_use_.extract(data);
  CHECK(!node.empty()) << "the block is not this cache's";
  freed_.push_back(std::move(node.mapped()));
}

void StreamCache::Drain() {
  std::unique_lock lock(mutex_);
  const std::list<Entry> freed = std::exchange(freed_, {});
  lock.unlock();
  for (const Entry& entry : freed) {
    // A device that has failed runs nothing more, and its stream reports the error.
    for (const Use& use : entry.uses) use.event->Synchronize().IgnoreError();
    upstream_->Free(entry.data, entry.bytes, entry.alignment);
  }
}

void StreamCache::ForgetFinishedUses(Entry& entry) {
  while (!entry.uses.empty() && entry.uses.front().event->Done()) entry.uses.pop_front();
}

// Blocks that are still in use go to the back, so a stalled stream does not hide the others'.
void StreamCache::GiveBackFinished() {
  const std::lock_guard lock(mutex_);
  for (size_t busy = 0; busy < std::min<size_t>(kMaxScanned, freed_.size());) {
    Entry& entry = freed_.front();
    ForgetFinishedUses(entry);
    if (!entry.uses.empty()) {
      freed_.splice(freed_.end(), freed_, freed_.begin());
      ++busy;
    } else {
      upstream_->Free(entry.data, entry.bytes, entry.alignment);
      freed_.pop_front();
    }
  }
}

}  // namespace memfit
