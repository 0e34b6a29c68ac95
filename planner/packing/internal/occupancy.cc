#include "memfit/planner/packing/internal/occupancy.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace memfit::packing {
namespace {

// Bounds the index's memory. A segment adds at most three ranges for each block that it crosses,
// and most of them merge.
constexpr int64_t kMaxBlockCrossings = 4'000'000;

// Returns log2 of the sections in a block. It balances the number of blocks that a segment crosses
// against the number of segments that end in a block.
int BlockShift(const Problem& problem) {
  const int64_t items = std::max(problem.item_count(), 1);
  const uint64_t mean_length = problem.total_length() / items;
  return std::bit_width(32 * mean_length * problem.section_count() / items) / 2;
}

}  // namespace

bool Occupancy::CanHoldPins(const Problem& problem) {
  int64_t length = 0;
  for (const Item& item : problem.items()) length += item.pinned() ? item.end - item.begin : 0;
  return length >> BlockShift(problem) <= kMaxBlockCrossings;
}

bool Occupancy::CanHoldAll(const Problem& problem) {
  return problem.total_length() >> BlockShift(problem) <= kMaxBlockCrossings;
}

Occupancy::Occupancy(const Problem& problem)
    : problem_(problem),
      shift_(BlockShift(problem)),
      leaves_(std::bit_ceil<uint32_t>((problem.section_count() >> shift_) + 1)),
      touching_(2 * leaves_),
      covering_(leaves_),
      partial_(leaves_) {
  Reset();
}

void Occupancy::Reset() {
  for (std::vector<Ranges>* lists : {&touching_, &covering_, &partial_}) {
    for (Ranges& ranges : *lists) ranges.clear();
  }
  if (!problem_.has_pins()) return;
  std::vector<const Item*> pinned;
  for (const Item& item : problem_.items()) {
    if (item.pinned()) pinned.push_back(&item);
  }
  std::ranges::stable_sort(pinned, {}, &Item::pin);
  for (const Item* item : pinned) Add(*item, item->pin);
}

void Occupancy::Add(const Item& item, int64_t offset) {
  for (const Segment& segment : problem_.segments(item)) {
    const Range range = {segment.begin, segment.end, SaturatingAdd(offset, segment.low),
                         SaturatingAdd(offset, segment.high)};
    const Range timeless = {0, std::numeric_limits<int32_t>::max(), range.low, range.high};
    const int32_t first = segment.begin >> shift_;
    const int32_t last = (segment.end - 1) >> shift_;
    for (int32_t block = first; block <= last; ++block) {
      if (segment.begin <= block << shift_ && segment.end >> shift_ > block) {
        Merge(covering_[block], timeless);
      } else {
        Insert(partial_[block], range);
      }
    }
    for (int32_t from = leaves_ + first, to = leaves_ + last; from > 0; from /= 2, to /= 2) {
      for (int32_t node = from; node <= to; ++node) Merge(touching_[node], timeless);
    }
  }
}

void Occupancy::Merge(Ranges& ranges, const Range& range) {
  work_ += 4;
  if (!ranges.empty() && ranges.back().low <= range.low && range.low <= ranges.back().high) {
    ranges.back().high = std::max(ranges.back().high, range.high);
    return;
  }
  const auto first = std::ranges::lower_bound(ranges, range.low, {}, &Range::high);
  auto last = first;
  while (last != ranges.end() && last->low <= range.high) ++last;
  work_ += 12 + (ranges.end() - last) / 8;
  if (first == last) {
    ranges.insert(first, range);
    return;
  }
  first->low = std::min(first->low, range.low);
  first->high = std::max(last[-1].high, range.high);
  ranges.erase(first + 1, last);
}

void Occupancy::Insert(Ranges& ranges, const Range& range) {
  const auto place = std::ranges::upper_bound(ranges, range.low, {}, &Range::low);
  work_ += 20 + (ranges.end() - place) / 8;
  ranges.insert(place, range);
}

void Occupancy::OpenCursors(const Segment& segment, int64_t offset) {
  const auto open_all = [&](std::span<const Range> ranges) {
    if (!ranges.empty())
      cursors_.push_back({ranges.data(), ranges.data() + ranges.size(), segment});
  };
  const auto open = [&](const Ranges& merged) {
    open_all(
        {offset == 0 ? merged.begin() : std::ranges::upper_bound(merged, offset, {}, &Range::high),
         merged.end()});
  };
  const auto open_block = [&](int32_t block) {
    open(covering_[block]);
    open_all(partial_[block]);
  };
  // The blocks `from` to `to` lie wholly inside the segment.
  int32_t from = ((segment.begin - 1) >> shift_) + 1;
  int32_t to = segment.end >> shift_;
  if (from << shift_ != segment.begin) open_block(from - 1);
  if (to << shift_ != segment.end && to >= from) open_block(to);
  for (from += leaves_, to += leaves_; from < to; from /= 2, to /= 2) {
    if (from % 2 == 1) open(touching_[from++]);
    if (to % 2 == 1) open(touching_[--to]);
  }
}

int64_t Occupancy::LowestFit(const Item& item, int64_t from) {
  cursors_.clear();
  for (const Segment& segment : problem_.segments(item)) OpenCursors(segment, from);
  int64_t offset = SaturatingAlignUp(from, item.alignment);
  // Each list in turn lifts the item above the ranges that it overlaps, until no list moves it.
  for (int64_t before = -1; before != offset;) {
    before = offset;
    for (Cursor& cursor : cursors_) {
      const Segment segment = cursor.segment;
      const Range* range = cursor.next;
      for (; range != cursor.end && range->low - segment.high < offset; ++range) {
        const bool together = (range->begin < segment.end) & (segment.begin < range->end);
        offset = std::max(offset, (range->high - segment.low) * together);
      }
      work_ += 3 + range - cursor.next;
      cursor.next = range;
    }
    offset = SaturatingAlignUp(offset, item.alignment);
  }
  return offset;
}

}  // namespace memfit::packing
