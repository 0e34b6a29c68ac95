#include "memfit/planner/analysis/memory_profile.h"

#include <algorithm>
#include <bit>

namespace memfit {

MemoryProfile::MemoryProfile(int32_t steps)
    : leaves_(std::bit_ceil(static_cast<uint32_t>(steps) + 2)), nodes_(2 * size_t(leaves_)) {}

MemoryProfile::MemoryProfile(std::span<const int64_t> changes) : MemoryProfile(changes.size()) {
  int64_t live = 0;
  for (size_t step = 0; step < changes.size(); ++step) {
    live += changes[step];
    nodes_[leaves_ + 1 + step] = {live, live};
  }
  for (int32_t node = leaves_ - 1; node > 0; --node) Refresh(node);
}

// Add and Peak walk up from the two leaves just outside the range, and visit the siblings on their
// inner sides. The tree has a spare leaf at each end so that those two always exist.
void MemoryProfile::Add(int32_t begin, int32_t end, int64_t bytes) {
  if (begin >= end) return;
  const auto add = [&](int32_t node) {
    nodes_[node] = {nodes_[node].added + bytes, nodes_[node].peak + bytes};
  };
  for (int32_t left = leaves_ + begin, right = leaves_ + end + 1; left > 1; left /= 2, right /= 2) {
    if (left / 2 != right / 2) {
      if (left % 2 == 0) add(left + 1);
      if (right % 2 == 1) add(right - 1);
    }
    Refresh(left / 2);
    Refresh(right / 2);
  }
}

int64_t MemoryProfile::Peak(int32_t begin, int32_t end) const {
  if (begin >= end) return 0;
  constexpr int64_t kNothing = INT64_MIN / 2;
  int64_t on_left = kNothing, on_right = kNothing;
  for (int32_t left = leaves_ + begin, right = leaves_ + end + 1; left > 1; left /= 2, right /= 2) {
    if (left / 2 != right / 2) {
      if (left % 2 == 0) on_left = std::max(on_left, nodes_[left + 1].peak);
      if (right % 2 == 1) on_right = std::max(on_right, nodes_[right - 1].peak);
    }
    on_left += nodes_[left / 2].added;
    on_right += nodes_[right / 2].added;
  }
  return std::max(on_left, on_right);
}

void MemoryProfile::Refresh(int32_t node) {
  const size_t first = 2 * size_t(node);
  nodes_[node].peak = nodes_[node].added + std::max(nodes_[first].peak, nodes_[first + 1].peak);
}

}  // namespace memfit
