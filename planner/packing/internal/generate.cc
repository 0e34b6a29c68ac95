#include "memfit/planner/packing/internal/generate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

namespace memfit::packing {
namespace {

// Perfect packings are cut on a grid of this many bytes.
constexpr int64_t kCell = 256;

int64_t Between(Rng& rng, int64_t least, int64_t most) {
  return least + rng.Below(most - least + 1);
}

// Cuts a rectangle into `count` buffers, by repeatedly splitting the largest of three random ones
// in time or in address. Each `hint` holds the buffer's offset.
std::vector<Buffer> CutGuillotine(int count, Rng& rng) {
  std::vector<Buffer> buffers = {{.upper = 4096, .size = kPerfectHeight, .hint = 0}};
  const auto area = [](const Buffer& buffer) {
    return (buffer.upper - buffer.lower) * buffer.size;
  };
  while (buffers.size() < count) {
    Buffer& buffer =
        *std::ranges::max({&buffers[rng.Below(buffers.size())], &buffers[rng.Below(buffers.size())],
                           &buffers[rng.Below(buffers.size())]},
                          {}, [&](const Buffer* each) { return area(*each); });
    Buffer rest = buffer;
    if (rng.Below(2) == 0) {
      if (buffer.upper - buffer.lower < 2) continue;
      rest.lower = buffer.upper = Between(rng, buffer.lower + 1, buffer.upper - 1);
    } else {
      if (buffer.size == kCell) continue;
      buffer.size = kCell * Between(rng, 1, buffer.size / kCell - 1);
      rest.size -= buffer.size;
      *rest.hint += buffer.size;
    }
    buffers.push_back(std::move(rest));
  }
  return buffers;
}

// Up to `count` buffers that start at `time` and fill the addresses `low` to `high`.
std::vector<Buffer> Fill(int64_t time, int64_t low, int64_t high, int64_t count, Rng& rng) {
  std::set<int64_t> tops = {high};
  while (--count > 0) tops.insert(kCell * Between(rng, low / kCell + 1, high / kCell));
  std::vector<Buffer> column;
  for (const int64_t top : tops) {
    column.push_back({.lower = time, .size = top - low, .hint = low});
    low = top;
  }
  return column;
}

// Makes an interlocking perfect packing. At each time a few adjacent buffers end, and new ones fill
// their addresses.
std::vector<Buffer> Interlock(int count, Rng& rng) {
  const int64_t target_live = 1 + static_cast<int64_t>(std::sqrt(count));
  std::vector<Buffer> live = Fill(0, 0, kPerfectHeight, target_live, rng);
  std::vector<Buffer> buffers;
  for (int64_t time = 1;; ++time) {
    const bool last = buffers.size() + live.size() >= count;
    const auto first = last ? live.begin() : live.begin() + rng.Below(live.size());
    const auto end = last ? live.end() : first + std::min(Between(rng, 1, 3), live.end() - first);
    for (auto dying = first; dying != end; ++dying) buffers.emplace_back(*dying).upper = time;
    if (last) return buffers;
    const std::vector<Buffer> born = Fill(time, *first->hint, *end[-1].hint + end[-1].size,
                                          Between(rng, live.size() < target_live ? 2 : 1, 3), rng);
    live.insert(live.erase(first, end), born.begin(), born.end());
  }
}

Gap RandomGap(int64_t lower, const Buffer& buffer, bool window, Rng& rng) {
  Gap gap = {.lower = Between(rng, lower, buffer.upper - 1)};
  gap.upper = Between(rng, gap.lower + 1, buffer.upper);
  if (window) {
    gap.window_lower = rng.Below(2) == 0 ? 0 : Between(rng, 0, buffer.size);
    gap.window_upper = Between(rng, gap.window_lower, buffer.size);
  }
  return gap;
}

}  // namespace

std::vector<Buffer> PerfectProblem(const PerfectShape& shape) {
  Rng rng(shape.seed);
  std::vector<Buffer> buffers = (shape.guillotine ? CutGuillotine : Interlock)(shape.count, rng);
  for (size_t i = 0; i < buffers.size(); ++i) {
    Buffer& buffer = buffers[i];
    const int64_t wanted = kCell << rng.Below(7);
    if (shape.aligned)
      buffer.alignment = int64_t{1} << std::countr_zero<uint64_t>(*buffer.hint | wanted);
    if (!shape.hinted) buffer.hint.reset();
    std::swap(buffer, buffers[rng.Below(i + 1)]);
  }
  return buffers;
}

std::vector<Buffer> RandomProblem(int64_t count, int64_t max_duration, uint64_t seed) {
  Rng rng(seed);
  std::vector<Buffer> buffers(count);
  for (Buffer& buffer : buffers) {
    buffer.lower = rng.Below(count);
    buffer.upper = buffer.lower + Between(rng, 1, max_duration);
    const int64_t scale = int64_t{1024} << rng.Below(10);
    buffer.size = scale + rng.Below(scale);
  }
  return buffers;
}

std::vector<Buffer> TinyProblem(uint64_t seed, const TinyShape& shape) {
  Rng rng(seed);
  const int64_t scale = rng.Below(4) == 0 ? 2 : 1;
  const int64_t shared_alignment = rng.Below(3) == 0 ? Between(rng, 2, 4) : 0;
  std::vector<Buffer> buffers;
  while (buffers.size() < shape.count) {
    if (!buffers.empty() && rng.Below(8) == 0 && !buffers.back().offset) {
      buffers.push_back(buffers.back());
      continue;
    }
    Buffer& buffer = buffers.emplace_back();
    buffer.lower = rng.Below(kTinyTimes);
    buffer.upper = std::min<int64_t>(buffer.lower + Between(rng, 1, 5), kTinyTimes);
    buffer.size = rng.Below(30) == 0 ? 0 : scale * Between(rng, 1, 5 / scale);
    if (shape.alignments)
      buffer.alignment = shared_alignment > 0 ? shared_alignment : Between(rng, 1, 4);
    if (shape.pins && rng.Below(5) == 0)
      buffer.offset = buffer.alignment * rng.Below(10 / buffer.alignment);
    for (int64_t time = buffer.lower;
         (shape.gaps || shape.windows) && time < buffer.upper && rng.Below(2) == 0;) {
      time = buffer.gaps.emplace_back(RandomGap(time, buffer, shape.windows, rng)).upper;
    }
  }
  return buffers;
}

}  // namespace memfit::packing
