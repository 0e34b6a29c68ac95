#include "memfit/planner/packing/internal/bounds.h"

#include <algorithm>
#include <map>
#include <queue>
#include <utility>
#include <vector>

namespace memfit::packing {
namespace {

struct Padding {
  int32_t begin;
  int32_t end;
  int64_t bytes;
};

// Lists the padding that Problem added to each segment, in order of `begin`.
std::vector<Padding> ListPadding(std::span<const Buffer> buffers, const Problem& problem) {
  std::vector<Padding> paddings;
  for (const Item& item : problem.items()) {
    const Segment* segment = problem.segments(item).data();
    ForEachSegment(buffers[item.buffer], [&](int64_t, int64_t, int64_t, int64_t high) {
      if (segment->high > high)
        paddings.push_back({segment->begin, segment->end, segment->high - high});
      ++segment;
    });
  }
  std::ranges::sort(paddings, {}, &Padding::begin);
  return paddings;
}

void SortLargestFirst(std::span<const Buffer> buffers, std::vector<size_t>& indices) {
  std::ranges::sort(indices, {}, [&](size_t i) { return std::pair(-buffers[i].size, i); });
}

}  // namespace

PeakBound FindPeakBound(std::span<const Buffer> buffers, const Problem& problem) {
  const std::span<const int64_t> live_bytes = problem.live_bytes();
  if (const auto full = std::ranges::find(live_bytes, kInfinity); full != live_bytes.end()) {
    return {kInfinity, kInfinity, problem.time(full - live_bytes.begin())};
  }
  const std::vector<Padding> paddings = ListPadding(buffers, problem);
  auto next = paddings.begin();
  std::priority_queue<std::pair<int64_t, int32_t>> widest;  // Each padding's bytes and end.
  std::vector<int64_t> ending(live_bytes.size() + 1);
  int64_t padding = 0;
  PeakBound bound;
  for (int32_t s = 0; s < live_bytes.size(); ++s) {
    padding -= ending[s];
    for (; next != paddings.end() && next->begin == s; ++next) {
      padding += next->bytes;
      ending[next->end] += next->bytes;
      widest.emplace(next->bytes, next->end);
    }
    while (!widest.empty() && widest.top().second <= s) widest.pop();
    bound.max_load = std::max(bound.max_load, live_bytes[s] - padding);
    const int64_t bytes = live_bytes[s] - (widest.empty() ? 0 : widest.top().first);
    if (bytes > bound.bytes) {
      bound.bytes = bytes;
      bound.time = problem.time(s);
    }
  }
  return bound;
}

PackConflict ExplainPeak(std::span<const Buffer> buffers, const PeakBound& bound) {
  PackConflict conflict = {PackConflict::Kind::kLoad, bound.time, bound.bytes};
  for (size_t i = 0; i < buffers.size(); ++i) {
    ForEachSegment(buffers[i], [&](int64_t lower, int64_t upper, int64_t, int64_t) {
      if (lower <= bound.time && bound.time < upper) conflict.buffers.push_back(i);
    });
  }
  SortLargestFirst(buffers, conflict.buffers);
  return conflict;
}

std::optional<PackConflict> FindPinClash(std::span<const Buffer> buffers) {
  struct Rectangle {
    int64_t lower, upper, low, high;
    size_t buffer;
  };
  std::vector<Rectangle> rectangles;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::optional<int64_t> pin = buffers[i].offset;
    if (!pin) continue;
    ForEachSegment(buffers[i], [&](int64_t lower, int64_t upper, int64_t low, int64_t high) {
      rectangles.push_back({lower, upper, *pin + low, *pin + high, i});
    });
  }
  std::ranges::sort(rectangles, {},
                    [](const Rectangle& r) { return std::pair(r.lower, r.buffer); });
  // Rectangles with disjoint addresses, keyed by `high`. One whose lifetime has ended is removed
  // only when another needs its addresses.
  std::map<int64_t, const Rectangle*> last;
  for (const Rectangle& next : rectangles) {
    auto at = last.upper_bound(next.low);
    for (; at != last.end() && at->second->low < next.high; at = last.erase(at)) {
      const Rectangle& old = *at->second;
      if (old.upper <= next.lower) continue;
      PackConflict conflict = {PackConflict::Kind::kPins,
                               next.lower,
                               std::min(old.high, next.high) - std::max(old.low, next.low),
                               {old.buffer, next.buffer}};
      SortLargestFirst(buffers, conflict.buffers);
      return conflict;
    }
    last.emplace_hint(at, next.high, &next);
  }
  return std::nullopt;
}

}  // namespace memfit::packing
