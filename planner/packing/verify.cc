#include "memfit/planner/packing/verify.h"

#include <algorithm>
#include <vector>

#include "absl/container/btree_map.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

// The time at which a buffer starts (`takes`) or stops occupying the addresses `from` to `to`.
struct Event {
  int64_t time;
  bool takes;
  size_t buffer;
  int64_t from;
  int64_t to;

  auto operator<=>(const Event&) const = default;
};

std::string Name(const VerifyPackingOptions& options, size_t index) {
  return options.name ? options.name(index) : absl::StrCat("buffer ", index);
}

absl::Status CheckPlace(Buffer buffer, int64_t offset, std::optional<int64_t> capacity) {
  if (buffer.offset && *buffer.offset != offset) {
    return Invalid("is at ", offset, " but pinned to ", *buffer.offset);
  }
  buffer.offset = offset;
  MEMFIT_RETURN_IF_ERROR(CheckBuffer(buffer));
  if (capacity && offset + buffer.size > *capacity) {
    return Invalid("ends at ", offset + buffer.size, ", above the capacity ", *capacity);
  }
  return absl::OkStatus();
}

void AddEvents(const Buffer& buffer, size_t index, int64_t offset, std::vector<Event>& events) {
  const auto hold = [&](int64_t start, int64_t stop, int64_t from, int64_t to) {
    if (start == stop || from == to) return;
    events.push_back({start, true, index, offset + from, offset + to});
    events.push_back({stop, false, index, offset + from, offset + to});
  };
  absl::btree_map<int64_t, const Gap*> gaps;
  for (const Gap& gap : buffer.gaps) {
    if (gap.lower != gap.upper) gaps[gap.lower] = &gap;
  }
  int64_t time = buffer.lower;
  for (const auto& [start, gap] : gaps) {
    hold(time, start, 0, buffer.size);
    hold(start, gap->upper, gap->window_lower, gap->window_upper);
    time = gap->upper;
  }
  hold(time, buffer.upper, 0, buffer.size);
}

absl::Status Replay(const std::vector<Event>& events, const VerifyPackingOptions& options) {
  absl::btree_map<int64_t, const Event*> held;  // The occupied ranges, keyed by their end.
  for (const Event& event : events) {
    if (!event.takes) {
      held.erase(event.to);
      continue;
    }
    const auto above = held.upper_bound(event.from);
    if (above != held.end() && above->second->from < event.to) {
      const Event& other = *above->second;
      return Invalid(Name(options, other.buffer), " and ", Name(options, event.buffer),
                     " both hold bytes [", std::max(event.from, other.from), ", ",
                     std::min(event.to, other.to), ") at time ", event.time);
    }
    held.emplace_hint(above, event.to, &event);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> VerifyPacking(std::span<const Buffer> buffers,
                                      std::span<const int64_t> offsets,
                                      const VerifyPackingOptions& options) {
  if (offsets.size() != buffers.size()) {
    return Invalid("there are ", offsets.size(), " offsets for ", buffers.size(), " buffers");
  }
  int64_t height = 0;
  std::vector<Event> events;
  events.reserve(2 * buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const absl::Status status = CheckPlace(buffers[i], offsets[i], options.capacity);
    if (!status.ok()) return At(status, Name(options, i));
    height = std::max(height, offsets[i] + buffers[i].size);
    AddEvents(buffers[i], i, offsets[i], events);
  }
  std::ranges::sort(events, std::less<>());
  MEMFIT_RETURN_IF_ERROR(Replay(events, options));
  return height;
}

}  // namespace memfit
