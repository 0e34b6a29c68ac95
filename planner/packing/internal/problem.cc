#include "memfit/planner/packing/internal/problem.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/numeric/int128.h"

namespace memfit::packing {
namespace {

// std::gcd with a fast path for the usual case, in which `divisor` already divides `value`.
int64_t Gcd(int64_t divisor, int64_t value) {
  return divisor == 1 || (divisor != 0 && value % divisor == 0) ? divisor
                                                                : std::gcd(divisor, value);
}

}  // namespace

void ForEachSegment(const Buffer& buffer,
                    absl::FunctionRef<void(int64_t, int64_t, int64_t, int64_t)> visit) {
  int64_t time = buffer.lower;
  const auto hold_until = [&](int64_t upper, int64_t low, int64_t high) {
    if (time < upper && low < high) visit(time, upper, low, high);
    time = upper;
  };
  std::vector<Gap> gaps = buffer.gaps;
  std::ranges::sort(gaps, {}, [](const Gap& gap) { return std::pair(gap.lower, gap.upper); });
  for (const Gap& gap : gaps) {
    hold_until(gap.lower, 0, buffer.size);
    hold_until(gap.upper, gap.window_lower, gap.window_upper);
  }
  hold_until(buffer.upper, 0, buffer.size);
}

Problem::Problem(std::span<const Buffer> buffers) {
  std::vector<std::pair<int64_t, int64_t>> lifetimes;
  lifetimes.reserve(buffers.size());
  items_.reserve(buffers.size());
  segments_.reserve(buffers.size());
  int64_t hint_gcd = 0;
  for (const Buffer& buffer : buffers) {
    if (buffer.hint > 0) hint_gcd = Gcd(hint_gcd, *buffer.hint);
    Item item = {.first_segment = static_cast<int32_t>(segments_.size()),
                 .size = buffer.size,
                 .alignment = buffer.offset ? 1 : buffer.alignment,
                 .pin = buffer.offset.value_or(-1),
                 .buffer = static_cast<size_t>(&buffer - buffers.data())};
    ForEachSegment(buffer, [&](int64_t lower, int64_t upper, int64_t low, int64_t high) {
      lifetimes.emplace_back(lower, upper);
      segments_.push_back({.low = low, .high = high});
      ++item.segment_count;
    });
    if (item.segment_count > 0) items_.push_back(item);
  }
  Pad(hint_gcd);
  CompressTime(lifetimes);
  SortItems();
  Summarize();
}

Problem::Problem(const Problem& whole, std::span<const int32_t> members,
                 std::span<const int64_t> obstacles)
    : unit_(whole.unit_) {
  std::vector<std::pair<int64_t, int64_t>> lifetimes;
  lifetimes.reserve(members.size());
  items_.reserve(members.size());
  segments_.reserve(members.size());
  for (const int32_t member : members) {
    items_.emplace_back(whole.item(member)).first_segment = segments_.size();
    for (const Segment& segment : whole.segments(whole.item(member))) {
      lifetimes.emplace_back(segment.begin, segment.end);
      segments_.push_back(segment);
    }
  }
  for (size_t i = 0; i < obstacles.size(); ++i) {
    if (obstacles[i] < 0) continue;
    items_[i].pin = obstacles[i];
    items_[i].size = 0;
  }
  CompressTime(lifetimes);
  Summarize();
}

Problem Problem::WithoutGaps() const {
  Problem gapless({});
  gapless.unit_ = unit_;
  gapless.items_ = items_;
  std::vector<std::pair<int64_t, int64_t>> lifetimes;
  for (Item& item : gapless.items_) {
    const Segment hull = {item.begin, item.end, 0, item.extent};
    const std::span<const Segment> own = item.pinned() ? segments(item) : std::span(&hull, 1);
    item.first_segment = lifetimes.size();
    item.segment_count = own.size();
    for (const Segment& segment : own) {
      lifetimes.emplace_back(segment.begin, segment.end);
      gapless.segments_.push_back(segment);
    }
  }
  gapless.CompressTime(lifetimes);
  gapless.Summarize();
  return gapless;
}

int64_t Problem::Height(const Offsets& offsets) const {
  int64_t height = 0;
  for (int32_t i = 0; i < item_count(); ++i) {
    height = std::max(height, SaturatingAdd(offsets[i], items_[i].size));
  }
  return height;
}

std::optional<int64_t> Problem::Clearance(const Item& below, const Item& above) const {
  std::optional<int64_t> clearance;
  std::span<const Segment> lower = segments(below);
  std::span<const Segment> upper = segments(above);
  while (!lower.empty() && !upper.empty()) {
    if (lower[0].begin < upper[0].end && upper[0].begin < lower[0].end) {
      clearance = std::max<std::optional<int64_t>>(clearance, lower[0].high - upper[0].low);
    }
    std::span<const Segment>& earlier = lower[0].end < upper[0].end ? lower : upper;
    earlier = earlier.subspan(1);
  }
  return clearance;
}

int64_t Problem::HighestOffset(const Item& item, int64_t capacity) const {
  if (capacity < item.size) return -1;
  const int64_t highest = capacity - item.size;
  if (item.pinned()) return item.pin <= highest ? item.pin : -1;
  return highest - highest % std::max(unit_, item.alignment);
}

int64_t Problem::NextHeight(int64_t height) const {
  int64_t next = kInfinity;
  for (const Item& item : items_) {
    const int64_t offset =
        height < item.size ? 0 : SaturatingAlignUp(height - item.size + 1, unit_);
    next = std::min(next, SaturatingAdd(offset, item.size));
  }
  return next;
}

void Problem::CompressTime(std::span<const std::pair<int64_t, int64_t>> lifetimes) {
  using Event = std::pair<int64_t, int32_t>;  // A time and the index of a segment.
  std::vector<Event> starts(segments_.size());
  std::vector<Event> ends(segments_.size());
  for (int32_t i = 0; i < segments_.size(); ++i) {
    starts[i] = {lifetimes[i].first, i};
    ends[i] = {lifetimes[i].second, i};
  }
  std::ranges::sort(starts, {}, &Event::first);
  std::ranges::sort(ends, {}, &Event::first);
  absl::int128 live = 0;
  auto start = starts.begin();
  for (const auto& [time, ending] : ends) {
    const auto first = start;
    for (; start != starts.end() && start->first < time; ++start) {
      Segment& segment = segments_[start->second];
      segment.begin = live_bytes_.size();
      live += segment.high - segment.low;
    }
    if (start != first) {
      live_bytes_.push_back(static_cast<int64_t>(std::min<absl::int128>(live, kInfinity)));
      times_.push_back(start[-1].first);
    }
    segments_[ending].end = live_bytes_.size();
    live -= segments_[ending].high - segments_[ending].low;
  }
  for (Item& item : items_) {
    item.begin = segments(item).front().begin;
    item.end = segments(item).back().end;
  }
}

// Pads the segments and computes `unit_`. Every segment starts at an address that is a multiple of
// `grain`, so rounding its end up to one loses nothing. After that, an item that rests on another
// is usually aligned already, and its alignment can be dropped. The item underneath may lie at its
// hint, so the unit must also divide `hint_gcd`, the greatest common divisor of the hints.
void Problem::Pad(int64_t hint_gcd) {
  int64_t grain = 0;
  for (const Item& item : items_) grain = Gcd(grain, item.pinned() ? item.pin : item.alignment);
  for (const Segment& segment : segments_) grain = Gcd(grain, segment.low);
  int64_t unit = hint_gcd;
  for (Item& item : items_) {
    for (Segment& segment : std::span(segments_).subspan(item.first_segment, item.segment_count)) {
      segment.high = SaturatingAlignUp(segment.high, std::max<int64_t>(grain, 1));
      item.extent = std::max(item.extent, segment.high);
      unit = Gcd(Gcd(unit, segment.high), segment.low);
    }
    if (item.pinned()) unit = Gcd(unit, item.pin);
  }
  for (int64_t before = 0; before != unit;) {
    before = unit;
    for (const Item& item : items_) {
      if (item.alignment > 1 && unit % item.alignment != 0) unit = Gcd(unit, item.alignment);
    }
  }
  unit_ = std::max<int64_t>(unit, 1);
  for (Item& item : items_) {
    if (item.alignment > 1 && unit_ % item.alignment == 0) item.alignment = 1;
  }
}

void Problem::SortItems() {
  std::ranges::sort(items_, {}, [](const Item& item) {
    return std::tuple(item.begin, -item.end, -item.size, item.alignment, item.pin, item.buffer);
  });
  std::vector<Segment> sorted;
  sorted.reserve(segments_.size());
  for (Item& item : items_) {
    const std::span<const Segment> own = segments(item);
    item.first_segment = sorted.size();
    sorted.insert(sorted.end(), own.begin(), own.end());
  }
  segments_ = std::move(sorted);
}

void Problem::Summarize() {
  for (const Item& item : items_) {
    has_pins_ |= item.pinned();
    has_gaps_ |= item.segment_count > 1;
    has_unused_tails_ |= item.extent < item.size;
    if (item.alignment > 1 && period_ != kInfinity) {
      period_ =
          CheckedMul(period_ / Gcd(item.alignment, period_), item.alignment).value_or(kInfinity);
    }
  }
  for (const Segment& segment : segments_) {
    has_raised_segments_ |= segment.low > 0;
    total_length_ += segment.end - segment.begin;
  }
  has_gaps_ |= has_raised_segments_;
}

}  // namespace memfit::packing
