#include "memfit/planner/packing/occupancy.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace memfit::packing {
namespace {

// A piece adds at most three runs for each block that it crosses; most of them merge.
constexpr int64_t kMaxBlockCrossings = 4'000'000;

// Balances the blocks that a piece crosses against the pieces that end in a block.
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
  for (std::vector<Runs>* lists : {&touching_, &covering_, &partial_}) {
    for (Runs& runs : *lists) runs.clear();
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
  for (const Piece& piece : problem_.pieces(item)) {
    const Run run = {piece.begin, piece.end, Above(offset, piece.low), Above(offset, piece.high)};
    const Run timeless = {0, std::numeric_limits<int32_t>::max(), run.low, run.high};
    const int32_t first = piece.begin >> shift_;
    const int32_t last = (piece.end - 1) >> shift_;
    for (int32_t block = first; block <= last; ++block) {
      if (piece.begin <= block << shift_ && piece.end >> shift_ > block) {
        Merge(covering_[block], timeless);
      } else {
        Insert(partial_[block], run);
      }
    }
    for (int32_t from = leaves_ + first, to = leaves_ + last; from > 0; from /= 2, to /= 2) {
      for (int32_t node = from; node <= to; ++node) Merge(touching_[node], timeless);
    }
  }
}

void Occupancy::Merge(Runs& runs, const Run& run) {
  work_ += 4;
  if (!runs.empty() && runs.back().low <= run.low && run.low <= runs.back().high) {
    runs.back().high = std::max(runs.back().high, run.high);
    return;
  }
  const auto first = std::ranges::lower_bound(runs, run.low, {}, &Run::high);
  auto last = first;
  while (last != runs.end() && last->low <= run.high) ++last;
  work_ += 12 + (runs.end() - last) / 8;
  if (first == last) {
    runs.insert(first, run);
    return;
  }
  first->low = std::min(first->low, run.low);
  first->high = std::max(last[-1].high, run.high);
  runs.erase(first + 1, last);
}

void Occupancy::Insert(Runs& runs, const Run& run) {
  const auto place = std::ranges::upper_bound(runs, run.low, {}, &Run::low);
  work_ += 20 + (runs.end() - place) / 8;
  runs.insert(place, run);
}

void Occupancy::OpenCursors(const Piece& piece, int64_t offset) {
  const auto open_all = [&](std::span<const Run> runs) {
    if (!runs.empty()) cursors_.push_back({runs.data(), runs.data() + runs.size(), piece});
  };
  const auto open = [&](const Runs& merged) {
    open_all(
        {offset == 0 ? merged.begin() : std::ranges::upper_bound(merged, offset, {}, &Run::high),
         merged.end()});
  };
  const auto open_block = [&](int32_t block) {
    open(covering_[block]);
    open_all(partial_[block]);
  };
  // The blocks `from` to `to` lie wholly inside the piece.
  int32_t from = ((piece.begin - 1) >> shift_) + 1;
  int32_t to = piece.end >> shift_;
  if (from << shift_ != piece.begin) open_block(from - 1);
  if (to << shift_ != piece.end && to >= from) open_block(to);
  for (from += leaves_, to += leaves_; from < to; from /= 2, to /= 2) {
    if (from % 2 == 1) open(touching_[from++]);
    if (to % 2 == 1) open(touching_[--to]);
  }
}

int64_t Occupancy::LowestFit(const Item& item, int64_t from) {
  cursors_.clear();
  for (const Piece& piece : problem_.pieces(item)) OpenCursors(piece, from);
  int64_t offset = Aligned(from, item.alignment);
  // Each list in turn lifts the item, until all of them have let it be.
  for (int64_t before = -1; before != offset;) {
    before = offset;
    for (Cursor& cursor : cursors_) {
      const Piece piece = cursor.piece;
      const Run* run = cursor.next;
      for (; run != cursor.end && run->low - piece.high < offset; ++run) {
        const bool together = (run->begin < piece.end) & (piece.begin < run->end);
        offset = std::max(offset, (run->high - piece.low) * together);
      }
      work_ += 3 + run - cursor.next;
      cursor.next = run;
    }
    offset = Aligned(offset, item.alignment);
  }
  return offset;
}

}  // namespace memfit::packing
