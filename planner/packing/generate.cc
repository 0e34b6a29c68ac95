#include "memfit/planner/packing/generate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

namespace memfit::packing {
namespace {

// Perfect packings are cut on a grid of this many bytes. Their offsets are kept as hints.
constexpr int64_t kCell = 256;

int64_t Between(Noise& noise, int64_t least, int64_t most) {
  return least + noise.Below(most - least + 1);
}

std::vector<Buffer> CutRightThrough(int count, Noise& noise) {
  std::vector<Buffer> pieces = {{.upper = 4096, .size = kPerfectHeight, .hint = 0}};
  const auto area = [](const Buffer& piece) { return (piece.upper - piece.lower) * piece.size; };
  while (pieces.size() < count) {
    Buffer& piece =
        *std::ranges::max({&pieces[noise.Below(pieces.size())], &pieces[noise.Below(pieces.size())],
                           &pieces[noise.Below(pieces.size())]},
                          {}, [&](const Buffer* each) { return area(*each); });
    Buffer rest = piece;
    if (noise.Below(2) == 0) {
      if (piece.upper - piece.lower < 2) continue;
      rest.lower = piece.upper = Between(noise, piece.lower + 1, piece.upper - 1);
    } else {
      if (piece.size == kCell) continue;
      piece.size = kCell * Between(noise, 1, piece.size / kCell - 1);
      rest.size -= piece.size;
      *rest.hint += piece.size;
    }
    pieces.push_back(std::move(rest));
  }
  return pieces;
}

// Up to `count` buffers that start at `time` and fill the addresses `low` to `high`.
std::vector<Buffer> Fill(int64_t time, int64_t low, int64_t high, int64_t count, Noise& noise) {
  std::set<int64_t> tops = {high};
  while (--count > 0) tops.insert(kCell * Between(noise, low / kCell + 1, high / kCell));
  std::vector<Buffer> column;
  for (const int64_t top : tops) {
    column.push_back({.lower = time, .size = top - low, .hint = low});
    low = top;
  }
  return column;
}

// At each time a few neighbours die, and others take their place.
std::vector<Buffer> Interlock(int count, Noise& noise) {
  const int64_t crowd = 1 + static_cast<int64_t>(std::sqrt(count));
  std::vector<Buffer> live = Fill(0, 0, kPerfectHeight, crowd, noise);
  std::vector<Buffer> pieces;
  for (int64_t time = 1;; ++time) {
    const bool last = pieces.size() + live.size() >= count;
    const auto first = last ? live.begin() : live.begin() + noise.Below(live.size());
    const auto end = last ? live.end() : first + std::min(Between(noise, 1, 3), live.end() - first);
    for (auto dying = first; dying != end; ++dying) pieces.emplace_back(*dying).upper = time;
    if (last) return pieces;
    const std::vector<Buffer> born = Fill(time, *first->hint, *end[-1].hint + end[-1].size,
                                          Between(noise, live.size() < crowd ? 2 : 1, 3), noise);
    live.insert(live.erase(first, end), born.begin(), born.end());
  }
}

Gap RandomGap(int64_t lower, const Buffer& buffer, bool window, Noise& noise) {
  Gap gap = {.lower = Between(noise, lower, buffer.upper - 1)};
  gap.upper = Between(noise, gap.lower + 1, buffer.upper);
  if (window) {
    gap.window_lower = noise.Below(2) == 0 ? 0 : Between(noise, 0, buffer.size);
    gap.window_upper = Between(noise, gap.window_lower, buffer.size);
  }
  return gap;
}

}  // namespace

std::vector<Buffer> PerfectProblem(const PerfectShape& shape) {
  Noise noise(shape.seed);
  std::vector<Buffer> buffers =
      (shape.guillotine ? CutRightThrough : Interlock)(shape.count, noise);
  for (size_t i = 0; i < buffers.size(); ++i) {
    Buffer& buffer = buffers[i];
    const int64_t wanted = kCell << noise.Below(7);
    if (shape.aligned)
      buffer.alignment = int64_t{1} << std::countr_zero<uint64_t>(*buffer.hint | wanted);
    if (!shape.hinted) buffer.hint.reset();
    std::swap(buffer, buffers[noise.Below(i + 1)]);
  }
  return buffers;
}

std::vector<Buffer> RandomProblem(int64_t count, int64_t max_duration, uint64_t seed) {
  Noise noise(seed);
  std::vector<Buffer> buffers(count);
  for (Buffer& buffer : buffers) {
    buffer.lower = noise.Below(count);
    buffer.upper = buffer.lower + Between(noise, 1, max_duration);
    const int64_t scale = int64_t{1024} << noise.Below(10);
    buffer.size = scale + noise.Below(scale);
  }
  return buffers;
}

std::vector<Buffer> TinyProblem(uint64_t seed, const TinyShape& shape) {
  Noise noise(seed);
  const int64_t scale = noise.Below(4) == 0 ? 2 : 1;
  const int64_t shared_alignment = noise.Below(3) == 0 ? Between(noise, 2, 4) : 0;
  std::vector<Buffer> buffers;
  while (buffers.size() < shape.count) {
    if (!buffers.empty() && noise.Below(8) == 0 && !buffers.back().offset) {
      buffers.push_back(buffers.back());
      continue;
    }
    Buffer& buffer = buffers.emplace_back();
    buffer.lower = noise.Below(kTinyTimes);
    buffer.upper = std::min<int64_t>(buffer.lower + Between(noise, 1, 5), kTinyTimes);
    buffer.size = noise.Below(30) == 0 ? 0 : scale * Between(noise, 1, 5 / scale);
    if (shape.alignments)
      buffer.alignment = shared_alignment > 0 ? shared_alignment : Between(noise, 1, 4);
    if (shape.pins && noise.Below(5) == 0)
      buffer.offset = buffer.alignment * noise.Below(10 / buffer.alignment);
    for (int64_t time = buffer.lower;
         (shape.gaps || shape.windows) && time < buffer.upper && noise.Below(2) == 0;) {
      time = buffer.gaps.emplace_back(RandomGap(time, buffer, shape.windows, noise)).upper;
    }
  }
  return buffers;
}

}  // namespace memfit::packing
