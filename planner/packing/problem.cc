#include "memfit/planner/packing/problem.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/numeric/int128.h"

namespace memfit::packing {
namespace {

// Nearly always `divisor` divides `value` already, which is the quickest to find out.
int64_t Gcd(int64_t divisor, int64_t value) {
  return divisor == 1 || (divisor != 0 && value % divisor == 0) ? divisor
                                                                : std::gcd(divisor, value);
}

}  // namespace

void ForEachStretch(const Buffer& buffer,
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
  pieces_.reserve(buffers.size());
  int64_t of_hints = 0;
  for (const Buffer& buffer : buffers) {
    if (buffer.hint > 0) of_hints = Gcd(of_hints, *buffer.hint);
    Item item = {.first_piece = static_cast<int32_t>(pieces_.size()),
                 .size = buffer.size,
                 .alignment = buffer.offset ? 1 : buffer.alignment,
                 .pin = buffer.offset.value_or(-1),
                 .buffer = static_cast<size_t>(&buffer - buffers.data())};
    ForEachStretch(buffer, [&](int64_t lower, int64_t upper, int64_t low, int64_t high) {
      lifetimes.emplace_back(lower, upper);
      pieces_.push_back({.low = low, .high = high});
      ++item.piece_count;
    });
    if (item.piece_count > 0) items_.push_back(item);
  }
  Pad(of_hints);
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
  pieces_.reserve(members.size());
  for (const int32_t member : members) {
    items_.emplace_back(whole.item(member)).first_piece = pieces_.size();
    for (const Piece& piece : whole.pieces(whole.item(member))) {
      lifetimes.emplace_back(piece.begin, piece.end);
      pieces_.push_back(piece);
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
  Problem solid({});
  solid.unit_ = unit_;
  solid.items_ = items_;
  std::vector<std::pair<int64_t, int64_t>> lifetimes;
  for (Item& item : solid.items_) {
    const Piece hull = {item.begin, item.end, 0, item.extent};
    const std::span<const Piece> own = item.pinned() ? pieces(item) : std::span(&hull, 1);
    item.first_piece = lifetimes.size();
    item.piece_count = own.size();
    for (const Piece& piece : own) {
      lifetimes.emplace_back(piece.begin, piece.end);
      solid.pieces_.push_back(piece);
    }
  }
  solid.CompressTime(lifetimes);
  solid.Summarize();
  return solid;
}

int64_t Problem::Height(const Offsets& offsets) const {
  int64_t height = 0;
  for (int32_t i = 0; i < item_count(); ++i) {
    height = std::max(height, Above(offsets[i], items_[i].size));
  }
  return height;
}

std::optional<int64_t> Problem::Clearance(const Item& below, const Item& above) const {
  std::optional<int64_t> clearance;
  std::span<const Piece> lower = pieces(below);
  std::span<const Piece> upper = pieces(above);
  while (!lower.empty() && !upper.empty()) {
    if (lower[0].begin < upper[0].end && upper[0].begin < lower[0].end) {
      clearance = std::max<std::optional<int64_t>>(clearance, lower[0].high - upper[0].low);
    }
    std::span<const Piece>& earlier = lower[0].end < upper[0].end ? lower : upper;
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
  int64_t next = kTooHigh;
  for (const Item& item : items_) {
    const int64_t offset = height < item.size ? 0 : Aligned(height - item.size + 1, unit_);
    next = std::min(next, Above(offset, item.size));
  }
  return next;
}

void Problem::CompressTime(std::span<const std::pair<int64_t, int64_t>> lifetimes) {
  using Event = std::pair<int64_t, int32_t>;  // A time and a piece.
  std::vector<Event> starts(pieces_.size());
  std::vector<Event> ends(pieces_.size());
  for (int32_t i = 0; i < pieces_.size(); ++i) {
    starts[i] = {lifetimes[i].first, i};
    ends[i] = {lifetimes[i].second, i};
  }
  std::ranges::sort(starts, {}, &Event::first);
  std::ranges::sort(ends, {}, &Event::first);
  absl::int128 load = 0;
  auto start = starts.begin();
  for (const auto& [time, ending] : ends) {
    const auto first = start;
    for (; start != starts.end() && start->first < time; ++start) {
      Piece& piece = pieces_[start->second];
      piece.begin = loads_.size();
      load += piece.high - piece.low;
    }
    if (start != first) {
      loads_.push_back(static_cast<int64_t>(std::min<absl::int128>(load, kTooHigh)));
      times_.push_back(start[-1].first);
    }
    pieces_[ending].end = loads_.size();
    load -= pieces_[ending].high - pieces_[ending].low;
  }
  for (Item& item : items_) {
    item.begin = pieces(item).front().begin;
    item.end = pieces(item).back().end;
  }
}

// Every piece starts at a multiple of the grain, so it may as well end at one. After that, most
// alignments are met by anything that rests on something else. That may lie at its hint, so the
// unit divides `of_hints`, their common divisor.
void Problem::Pad(int64_t of_hints) {
  int64_t grain = 0;
  for (const Item& item : items_) grain = Gcd(grain, item.pinned() ? item.pin : item.alignment);
  for (const Piece& piece : pieces_) grain = Gcd(grain, piece.low);
  int64_t unit = of_hints;
  for (Item& item : items_) {
    for (Piece& piece : std::span(pieces_).subspan(item.first_piece, item.piece_count)) {
      piece.high = Aligned(piece.high, std::max<int64_t>(grain, 1));
      item.extent = std::max(item.extent, piece.high);
      unit = Gcd(Gcd(unit, piece.high), piece.low);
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
  std::vector<Piece> sorted;
  sorted.reserve(pieces_.size());
  for (Item& item : items_) {
    const std::span<const Piece> own = pieces(item);
    item.first_piece = sorted.size();
    sorted.insert(sorted.end(), own.begin(), own.end());
  }
  pieces_ = std::move(sorted);
}

void Problem::Summarize() {
  for (const Item& item : items_) {
    has_pins_ |= item.pinned();
    has_gaps_ |= item.piece_count > 1;
    has_idle_tops_ |= item.extent < item.size;
    if (item.alignment > 1 && period_ != kTooHigh) {
      period_ =
          CheckedMul(period_ / Gcd(item.alignment, period_), item.alignment).value_or(kTooHigh);
    }
  }
  for (const Piece& piece : pieces_) {
    has_raised_pieces_ |= piece.low > 0;
    total_length_ += piece.end - piece.begin;
  }
  has_gaps_ |= has_raised_pieces_;
}

}  // namespace memfit::packing
