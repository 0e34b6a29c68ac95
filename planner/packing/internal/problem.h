// The packer's internal form of a list of buffers, which all of its algorithms work on.
//
// Each buffer that occupies memory becomes an Item, made of one or more Segments: rectangles in
// time and address. Time is compressed into sections, as in MiniMalloc: one for each point at which
// the set of live segments is maximal. Two segments are live together exactly when they share a
// section. All ranges are half-open.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_PROBLEM_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_PROBLEM_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "memfit/base/bytes.h"
#include "memfit/planner/packing/buffer.h"

namespace memfit::packing {

// Address arithmetic saturates at this value instead of overflowing. A packing of this height is
// not valid.
inline constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

// Returns a + b, or kInfinity on overflow. The sum must not underflow.
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  return CheckedAdd(a, b).value_or(kInfinity);
}

// Rounds `address`, which must not be negative, up to a multiple of `alignment`. Returns kInfinity
// on overflow.
constexpr int64_t SaturatingAlignUp(int64_t address, int64_t alignment) {
  const int64_t mask = alignment - 1;
  if ((alignment & mask) == 0) return SaturatingAdd(address, -address & mask);
  return SaturatingAdd(address, (alignment - address % alignment) % alignment);
}

// A non-empty rectangle that an item occupies: the bytes `low` to `high`, counted from the item's
// offset, during the sections `begin` to `end`. `high` includes any alignment padding that no other
// item could use.
struct Segment {
  int32_t begin;
  int32_t end;
  int64_t low;
  int64_t high;

  bool operator==(const Segment&) const = default;
};

// A buffer that occupies at least one byte at some time. A buffer without gaps has one segment.
struct Item {
  int32_t begin;  // The first section of its first segment.
  int32_t end;    // The end of its last segment.
  int32_t first_segment;
  int32_t segment_count;
  int64_t size;       // The buffer's size. Offset plus size counts towards the height.
  int64_t extent;     // The greatest `high` of its segments.
  int64_t alignment;  // 1 if pinned, or if every multiple of Problem::unit() is aligned.
  int64_t pin;        // The fixed offset, or -1 if the item is free to move.
  size_t buffer;      // Its index in the caller's list.

  bool pinned() const { return pin >= 0; }
};

// A packing: the offset of each item, in the order of Problem::items().
using Offsets = std::vector<int64_t>;

// A packing problem. It is immutable, and so thread-safe.
class Problem {
 public:
  // The buffers must pass CheckBuffer. Live bytes that overflow become kInfinity.
  explicit Problem(std::span<const Buffer> buffers);

  // Makes a subproblem from the items of `whole` whose indices are in `members`, in ascending
  // order. A member whose entry in `obstacles` is not negative is pinned at that offset and gets a
  // size of 0, so it blocks other items but does not count against a capacity.
  Problem(const Problem& whole, std::span<const int32_t> members,
          std::span<const int64_t> obstacles = {});

  // Returns a problem with the same items in the same order, in which each unpinned item is
  // replaced by its bounding rectangle. Its packings are valid for this problem too.
  Problem WithoutGaps() const;

  // The items are sorted by `begin`, then longest first, so that the order of the caller's list
  // hardly affects the result.
  std::span<const Item> items() const { return items_; }
  const Item& item(int32_t index) const { return items_[index]; }
  int32_t item_count() const { return items_.size(); }

  // The segments of `item`, in order of time.
  std::span<const Segment> segments(const Item& item) const {
    return {segments_.data() + item.first_segment, static_cast<size_t>(item.segment_count)};
  }

  int32_t section_count() const { return live_bytes_.size(); }
  // The live bytes of each section, including padding.
  std::span<const int64_t> live_bytes() const { return live_bytes_; }

  // A time, on the caller's scale, at which every segment of `section` is live.
  int64_t time(int32_t section) const { return times_[section]; }

  // The sum of the segments' lengths, in sections.
  int64_t total_length() const { return total_length_; }

  // The granularity of offsets. It divides every offset of a packing in which each item is at its
  // hint or cannot move down.
  int64_t unit() const { return unit_; }

  // The least common multiple of the alignments, or kInfinity.
  int64_t period() const { return period_; }

  bool has_pins() const { return has_pins_; }
  // Whether some item is not one rectangle that starts at its offset.
  bool has_gaps() const { return has_gaps_; }
  // Whether some segment starts above its item's offset (`low` > 0).
  bool has_raised_segments() const { return has_raised_segments_; }

  // Whether `item` could swap places with a stack of unpinned items under it whose lifetimes lie
  // inside its own. The caller must also check that lifting them by its extent keeps them aligned.
  bool CanSink(const Item& item) const {
    return !has_raised_segments_ && !has_unused_tails_ && item.segment_count == 1 && !item.pinned();
  }

  // The least value of offset(above) - offset(below) that keeps `above` over `below` in every
  // section that they share. Returns nullopt if they share none.
  std::optional<int64_t> Clearance(const Item& below, const Item& above) const;

  // The highest offset that is worth trying for `item` within `capacity`; negative if none is.
  int64_t HighestOffset(const Item& item, int64_t capacity) const;

  // The greatest offset plus size in a packing.
  int64_t Height(const Offsets& offsets) const;

  // The least height above `height` that an optimal packing could have, given that its offsets are
  // multiples of unit().
  int64_t NextHeight(int64_t height) const;

 private:
  // Finds the sections and their live bytes, given the start and end time of each segment.
  void CompressTime(std::span<const std::pair<int64_t, int64_t>> lifetimes);
  void Pad(int64_t hint_gcd);
  void SortItems();
  void Summarize();

  std::vector<Item> items_;
  std::vector<Segment> segments_;
  std::vector<int64_t> live_bytes_;
  std::vector<int64_t> times_;
  int64_t total_length_ = 0;
  int64_t unit_ = 1;
  int64_t period_ = 1;
  bool has_pins_ = false;
  bool has_gaps_ = false;
  bool has_raised_segments_ = false;
  bool has_unused_tails_ = false;  // Whether some item never occupies its last bytes.
};

// Calls visit(lower, upper, low, high), in order of time, for each interval `lower` to `upper` in
// which `buffer` occupies a non-empty range of its bytes, `low` to `high`.
void ForEachSegment(const Buffer& buffer,
                    absl::FunctionRef<void(int64_t, int64_t, int64_t, int64_t)> visit);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_PROBLEM_H_
