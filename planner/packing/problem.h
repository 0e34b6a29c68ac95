// The form in which the packer's algorithms see buffers.
//
// Time is compressed into sections: the moments at which the set of live buffers is maximal. Two
// buffers are live together exactly when they share a section.
#ifndef MEMFIT_PLANNER_PACKING_PROBLEM_H_
#define MEMFIT_PLANNER_PACKING_PROBLEM_H_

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

// Sums of addresses stop here instead of overflowing. A packing of this height is not valid.
inline constexpr int64_t kTooHigh = std::numeric_limits<int64_t>::max();

// For a sum that is not far below zero.
constexpr int64_t Above(int64_t a, int64_t b) { return CheckedAdd(a, b).value_or(kTooHigh); }

// For address >= 0.
constexpr int64_t Aligned(int64_t address, int64_t alignment) {
  const int64_t mask = alignment - 1;
  if ((alignment & mask) == 0) return Above(address, -address & mask);
  return Above(address, (alignment - address % alignment) % alignment);
}

// In the sections `begin` to `end`, an item holds its bytes `low` to `high`. Never empty. `high`
// includes the padding that nothing else could use.
struct Piece {
  int32_t begin;
  int32_t end;
  int64_t low;
  int64_t high;

  bool operator==(const Piece&) const = default;
};

// A buffer that holds something at some time.
struct Item {
  int32_t begin;  // Of the first piece.
  int32_t end;    // Of the last piece.
  int32_t first_piece;
  int32_t piece_count;
  int64_t size;       // What counts towards the height.
  int64_t extent;     // The greatest `high` of its pieces.
  int64_t alignment;  // 1 where it is met without trying.
  int64_t pin;        // Or -1.
  size_t buffer;      // Its index in the caller's list.

  bool pinned() const { return pin >= 0; }
};

// One for each item.
using Offsets = std::vector<int64_t>;

// Immutable, and so thread-safe.
class Problem {
 public:
  // The buffers must be well formed. Loads that overflow become kTooHigh.
  explicit Problem(std::span<const Buffer> buffers);

  // Some items of `whole`, listed in their order. A member whose entry in `obstacles` is not
  // negative is pinned there, and has no size: it is in the way, but may reach above any capacity.
  Problem(const Problem& whole, std::span<const int32_t> members,
          std::span<const int64_t> obstacles = {});

  // The same items, in the same order, with all that are not pinned as plain rectangles. Its
  // packings are valid here too.
  Problem WithoutGaps() const;

  // Ordered by `begin`, then the longest first; the order of the caller's list hardly matters.
  std::span<const Item> items() const { return items_; }
  const Item& item(int32_t index) const { return items_[index]; }
  int32_t item_count() const { return items_.size(); }

  // In order of time.
  std::span<const Piece> pieces(const Item& item) const {
    return {pieces_.data() + item.first_piece, static_cast<size_t>(item.piece_count)};
  }

  int32_t section_count() const { return loads_.size(); }
  // The bytes that each section holds, with padding.
  std::span<const int64_t> loads() const { return loads_; }

  // A time at which all that is in `section` is live.
  int64_t time(int32_t section) const { return times_[section]; }

  // The sum of the pieces' lengths, in sections.
  int64_t total_length() const { return total_length_; }

  // Divides the offsets of every packing in which no item can move down, but from its hint.
  int64_t unit() const { return unit_; }

  // The least common multiple of the alignments, or kTooHigh.
  int64_t period() const { return period_; }

  bool has_pins() const { return has_pins_; }
  // Whether some item is not one rectangle that starts at its offset.
  bool has_gaps() const { return has_gaps_; }
  // Whether some piece starts above its item's offset.
  bool has_raised_pieces() const { return has_raised_pieces_; }

  // Whether `item` could change places with a stack of unpinned items under it, whose lifetimes lie
  // inside its own: provided that lifting them by its extent keeps them aligned.
  bool CanSink(const Item& item) const {
    return !has_raised_pieces_ && !has_idle_tops_ && item.piece_count == 1 && !item.pinned();
  }

  // How far above the offset of `below` that of `above` must be, for it to be above whenever both
  // hold something. Nothing if they never do.
  std::optional<int64_t> Clearance(const Item& below, const Item& above) const;

  // The highest offset that is worth trying for `item` within `capacity`; negative if none is.
  int64_t HighestOffset(const Item& item, int64_t capacity) const;

  int64_t Height(const Offsets& offsets) const;

  // The next height above `height` that a lowest packing could have.
  int64_t NextHeight(int64_t height) const;

 private:
  // Finds the sections, given two times for each piece.
  void CompressTime(std::span<const std::pair<int64_t, int64_t>> lifetimes);
  void Pad(int64_t of_hints);
  void SortItems();
  void Summarize();

  std::vector<Item> items_;
  std::vector<Piece> pieces_;
  std::vector<int64_t> loads_;
  std::vector<int64_t> times_;
  int64_t total_length_ = 0;
  int64_t unit_ = 1;
  int64_t period_ = 1;
  bool has_pins_ = false;
  bool has_gaps_ = false;
  bool has_raised_pieces_ = false;
  bool has_idle_tops_ = false;  // Some item never holds its last bytes.
};

// Calls visit(lower, upper, low, high) for each stretch of time in which `buffer` holds some bytes,
// in order.
void ForEachStretch(const Buffer& buffer,
                    absl::FunctionRef<void(int64_t, int64_t, int64_t, int64_t)> visit);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_PROBLEM_H_
