#include "memfit/planner/packing/strategies/search.h"

#include <algorithm>
#include <numeric>

#include "memfit/planner/packing/internal/rng.h"

namespace memfit::packing {
namespace {

// What one failure adds to a section's count.
constexpr int64_t kFailure = 16;

bool AreTwins(const Problem& problem, const Item& a, const Item& b) {
  return a.size == b.size && a.alignment == b.alignment && !a.pinned() && !b.pinned() &&
         std::ranges::equal(problem.segments(a), problem.segments(b));
}

}  // namespace

Search::Search(const Problem& problem)
    : problem_(problem),
      open_(problem.item_count()),
      room_(problem.section_count()),
      failures_(problem.section_count()),
      per_section_(problem.section_count() + 1) {
  if (problem.has_pins()) pins_.emplace(problem);
  std::iota(open_.begin(), open_.end(), 0);
  for (const int32_t i : open_) {
    const Item& item = problem.item(i);
    const int64_t floor = item.pinned() ? item.pin : LowestLegalOffset(i, 0);
    const bool twin = i > 0 && AreTwins(problem, item, problem.item(i - 1));
    entries_.push_back({.begin = item.begin,
                        .end = item.end,
                        .extent = item.extent,
                        .alignment = item.alignment,
                        .state = {floor, floor},
                        .support = -1,
                        .first_twin = twin ? entries_.back().first_twin : i,
                        .pinned = item.pinned()});
  }
}

void Search::Start(int64_t capacity, std::span<const int64_t> priority, int64_t max_failures) {
  Undo(0, 0);
  choices_.clear();
  agenda_.clear();
  if (capacity != capacity_) SetCapacity(capacity);
  for (int32_t i = 0; i < entries_.size(); ++i) entries_[i].priority = priority[i];
  for (int64_t& count : failures_) count -= count / 16;
  failures_left_ = max_failures;
  group_ = {0, problem_.item_count()};
  dirty_ = {0, problem_.section_count(), kInfinity};
  const auto fits = [](const Entry& entry) { return entry.state.floor <= entry.highest; };
  consistent_ = std::ranges::all_of(entries_, fits) && Propagate();
  if (consistent_) Split();
}

void Search::SetCapacity(int64_t capacity) {
  capacity_ = capacity;
  std::ranges::fill(room_, 0);
  for (int32_t i = 0; i < entries_.size(); ++i) {
    const Item& item = problem_.item(i);
    Entry& entry = entries_[i];
    entry.highest = problem_.HighestOffset(item, capacity);
    // An item whose padding may reach above the capacity cannot sink, because the item that would
    // take its place on top may have no padding.
    entry.can_sink = problem_.CanSink(item) && entry.highest <= capacity - item.extent;
    entry.support = -1;
    for (const Segment& segment : problem_.segments(item)) {
      const int64_t ceiling = SaturatingAdd(entry.highest, segment.high);
      for (int32_t s = segment.begin; s < segment.end; ++s) room_[s] = std::max(room_[s], ceiling);
    }
  }
  for (int32_t s = 0; s < room_.size(); ++s) room_[s] -= problem_.live_bytes()[s];
  work_ += 2 * problem_.total_length();
}

Outcome Search::Continue(WorkLimit& work_limit) {
  while (work_limit.Remains()) {
    work_limit.Spend(std::exchange(work_, 100) + (pins_ ? pins_->TakeWork() : 0));
    if (!consistent_) {
      if (choices_.empty()) return Outcome::kExhausted;
      if (failures_left_-- == 0) return Outcome::kAbandoned;
      Backtrack();
    } else if (group_.size() > 0) {
      Descend();
    } else if (!agenda_.empty()) {
      TakeTask();
    } else {
      return Outcome::kFound;
    }
  }
  return Outcome::kPaused;
}

Offsets Search::offsets() const {
  Offsets offsets;
  for (const Entry& entry : entries_) offsets.push_back(entry.state.floor);
  return offsets;
}

void Search::Descend() {
  const int32_t item = Choose();
  const int32_t position = &*std::ranges::lower_bound(Members(group_), item) - open_.data();
  choices_.push_back({group_, item, position, trail_.size(), placements_.size(), agenda_.size()});
  placements_.push_back(choices_.back());
  std::shift_right(open_.begin() + group_.first, open_.begin() + position + 1, 1);
  ++group_.first;
  consistent_ = Place(item) && Propagate();
  if (consistent_) Split();
}

void Search::Backtrack() {
  const Choice choice = choices_.back();
  choices_.pop_back();
  Undo(choice.trail_size, choice.placement_count);
  agenda_.resize(choice.agenda_size);
  group_ = choice.group;
  consistent_ = Ban(choice.item) && Propagate();
}

void Search::TakeTask() {
  group_ = agenda_.back().group;
  choices_.resize(agenda_.back().choice_count);
  agenda_.pop_back();
  consistent_ = Propagate();
}

void Search::Undo(size_t trail_size, size_t placement_count) {
  for (; trail_.size() > trail_size; trail_.pop_back()) {
    entries_[trail_.back().first].state = trail_.back().second;
  }
  for (; placements_.size() > placement_count; placements_.pop_back()) {
    const Choice& choice = placements_.back();
    std::shift_left(open_.begin() + choice.group.first, open_.begin() + choice.position + 1, 1);
    open_[choice.position] = choice.item;
    entries_[choice.item].placed = false;
    for (const Segment segment : problem_.segments(problem_.item(choice.item))) {
      for (int32_t s = segment.begin; s < segment.end; ++s) room_[s] -= segment.high - segment.low;
    }
  }
  dirty_ = {};
}

// Problem::Clearance, with fast paths for disjoint lifetimes and for problems without gaps.
inline std::optional<int64_t> Search::Clearance(int32_t below, int32_t above) const {
  const Entry& a = entries_[below];
  const Entry& b = entries_[above];
  if (a.end <= b.begin || b.end <= a.begin) return std::nullopt;
  if (!problem_.has_gaps()) return a.extent;
  return problem_.Clearance(problem_.item(below), problem_.item(above));
}

// Rule 3: whether `banned`, if it rested on `below`, could swap places with it. The swap would put
// it back at the offset that it is banned from.
inline bool Search::CanSwap(const Entry& banned, const Entry& below) const {
  return banned.can_sink && !below.pinned && banned.begin <= below.begin &&
         below.end <= banned.end &&
         SaturatingAlignUp(banned.extent, below.alignment) == banned.extent;
}

// The lowest offset, not below `offset`, at which `item` is aligned and overlaps no pinned item.
inline int64_t Search::LowestLegalOffset(int32_t item, int64_t offset) {
  if (pins_) return pins_->LowestFit(problem_.item(item), offset);
  return problem_.period() == 1 ? offset : SaturatingAlignUp(offset, problem_.item(item).alignment);
}

inline bool Search::Update(int32_t item, State state) {
  Entry& entry = entries_[item];
  if (state.bound > entry.state.bound) {
    dirty_ = {std::min(dirty_.begin, entry.begin), std::max(dirty_.end, entry.end),
              std::max(dirty_.top, state.bound)};
  }
  trail_.emplace_back(item, std::exchange(entry.state, state));
  work_ += 8;
  return state.bound <= entry.highest;
}

bool Search::Place(int32_t item) {
  Entry& placed = entries_[item];
  placed.placed = true;
  for (const Segment segment : problem_.segments(problem_.item(item))) {
    for (int32_t s = segment.begin; s < segment.end; ++s) room_[s] += segment.high - segment.low;
  }
  for (const int32_t other : Members(group_)) {
    const Entry& entry = entries_[other];
    if (entry.begin >= placed.end) break;
    const std::optional<int64_t> clearance = Clearance(item, other);
    // Every floor avoids the pins, so a pinned item is never in the way.
    if (!clearance || entry.pinned) continue;
    const State old = entry.state;
    const int64_t top = SaturatingAdd(placed.state.floor, *clearance);
    const int64_t floor = top > old.floor ? LowestLegalOffset(other, top) : old.floor;
    const bool banned =
        old.banned &&
        (floor < old.bound || (entry.can_sink ? CanSwap(entry, placed) : floor == old.floor));
    if (floor == old.floor && banned == old.banned) continue;
    if (!Update(other, {floor, std::max(floor, old.bound), banned})) return false;
  }
  return true;
}

bool Search::Ban(int32_t item) {
  if (entries_[item].pinned) return false;
  const int32_t first = entries_[item].first_twin;
  for (int32_t twin = first; twin < entries_.size() && entries_[twin].first_twin == first; ++twin) {
    const Entry& entry = entries_[twin];
    if (!entry.placed) Update(twin, {entry.state.floor, entry.state.bound, true});
  }
  return true;
}

bool Search::Propagate() {
  if (group_.size() == 0) return true;
  work_ += 6 * group_.size();
  int64_t level = kInfinity;
  listed_.clear();
  for (const int32_t item : Members(group_)) {
    const State& state = entries_[item].state;
    if (state.banned) {
      listed_.emplace_back(0, item);
    } else {
      level = std::min(level, state.floor);
    }
  }
  level_ = level;
  if (level == kInfinity) return false;
  for (const auto& [unused, item] : listed_) {
    if (!FindSupport(item)) return false;
  }
  return SectionsFit();
}

// Raises the bound of a banned item to the lowest top on which it could come to rest.
bool Search::FindSupport(int32_t item) {
  Entry& entry = entries_[item];
  if (SaturatingAdd(entry.state.floor, entry.extent) <= level_) return false;
  const auto top_of = [&](int32_t other) {
    const std::optional<int64_t> clearance = Clearance(other, item);
    return clearance ? SaturatingAdd(std::max(entries_[other].state.bound, level_), *clearance)
                     : kInfinity;
  };
  work_ += 6;
  if (entry.support >= 0 && !entries_[entry.support].placed &&
      top_of(entry.support) <= entry.state.bound) {
    return true;
  }
  work_ += 2 * group_.size();
  int64_t lowest = kInfinity;
  for (const int32_t other : Members(group_)) {
    if (entries_[other].begin >= entry.end) break;
    const int64_t top = top_of(other);
    if (top < lowest && other != item && !CanSwap(entry, entries_[other])) {
      lowest = top;
      entry.support = other;
    }
  }
  return lowest <= entry.state.bound || Update(item, {entry.state.floor, lowest, true});
}

// Checks rule 1 in the dirty region. It takes the items in ascending order of bound, and checks
// that each one and all that follow it fit above that bound.
bool Search::SectionsFit() {
  const DirtyRegion dirty = std::exchange(dirty_, {});
  if (dirty.begin >= dirty.end) return true;
  listed_.clear();
  for (const int32_t item : Members(group_)) {
    const Entry& entry = entries_[item];
    if (entry.begin >= dirty.end) break;
    if (entry.end > dirty.begin && entry.state.bound <= dirty.top) {
      listed_.emplace_back(entry.state.bound, item);
    }
  }
  std::ranges::sort(listed_);
  work_ += 15 * listed_.size();
  int64_t* room = per_section_.data();
  std::copy(room_.begin() + dirty.begin, room_.begin() + dirty.end, room + dirty.begin);
  for (const auto [bound, item] : listed_) {
    for (const Segment segment : problem_.segments(problem_.item(item))) {
      const int32_t begin = std::max(dirty.begin, segment.begin);
      const int32_t end = std::min(dirty.end, segment.end);
      for (int32_t s = begin; s < end; ++s) {
        if (room[s] < bound) {
          failures_[s] += kFailure;
          return false;
        }
        room[s] += segment.high - segment.low;
      }
      work_ += 1 + std::max(end - begin, 0) / 2;
    }
  }
  return true;
}

int32_t Search::Choose() {
  listed_.clear();
  int32_t end = 0;
  for (const int32_t item : Members(group_)) {
    const Entry& entry = entries_[item];
    if (entry.state.floor != level_ || entry.state.banned) continue;
    listed_.emplace_back(entry.priority, item);
    end = std::max(end, entry.end);
  }
  const int32_t begin = entries_[listed_.front().second].begin;
  std::vector<int64_t>& arrivals = per_section_;
  std::fill(arrivals.begin() + begin, arrivals.begin() + end + 1, 0);
  for (const auto& [priority, item] : listed_) {
    ++arrivals[entries_[item].begin];
    --arrivals[entries_[item].end];
  }
  // Picks the section to branch on. It prefers few candidates most, then many past failures, then
  // little slack.
  std::pair<int64_t, int32_t> best = {kInfinity, 0};
  int64_t candidates = 0;
  for (int32_t s = begin; s < end; ++s) {
    candidates += arrivals[s];
    if (candidates == 0) continue;
    const int64_t slack = SaturatingAdd(std::max(room_[s], level_) - level_, capacity_ / 1024);
    best = std::min(best, {8 * FixedLog2(candidates) - 4 * FixedLog2(failures_[s] + 4 * kFailure) +
                               FixedLog2(slack),
                           s});
  }
  work_ += 4 * (end - begin);
  std::erase_if(listed_, [&](const auto& candidate) {
    const Entry& entry = entries_[candidate.second];
    return best.second < entry.begin || best.second >= entry.end;
  });
  return std::ranges::max(listed_).second;
}

// Rule 4: if the current group consists of parts that share no time, moves them to the agenda.
void Search::Split() {
  const size_t before = agenda_.size();
  const auto defer = [&](Group group) {
    agenda_.push_back({group, Slack(group), choices_.size()});
  };
  int32_t end = 0;
  for (int32_t at = group_.first; at < group_.last; ++at) {
    const Entry& entry = entries_[open_[at]];
    if (entry.begin >= end && at > group_.first) defer({std::exchange(group_.first, at), at});
    end = std::max(end, entry.end);
  }
  if (agenda_.size() == before) return;
  defer({std::exchange(group_.first, group_.last), group_.last});
  std::ranges::sort(agenda_.begin() + before, agenda_.end(), std::greater(),
                    [](const Task& task) { return std::pair(task.slack, task.group.first); });
}

int64_t Search::Slack(Group group) {
  int64_t lowest = kInfinity;
  int32_t end = 0;
  for (const int32_t item : Members(group)) {
    lowest = std::min(lowest, entries_[item].state.bound);
    end = std::max(end, entries_[item].end);
  }
  const int32_t begin = entries_[open_[group.first]].begin;
  return *std::min_element(room_.begin() + begin, room_.begin() + end) - lowest;
}

}  // namespace memfit::packing
