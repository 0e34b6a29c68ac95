#include "memfit/planner/packing/internal/partition.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace memfit::packing {
namespace {

// Limits the rounds of peeling. Each costs a pass over the remaining items, and lifetimes can nest
// to any depth.
constexpr int kMaxLayers = 32;

void PartitionItems(const Problem& problem, std::span<const int32_t> items, int64_t base,
                    int layers, Partition& partition) {
  while (!items.empty()) {
    const int32_t begin = problem.item(items[0]).begin;
    int32_t end = begin + 1;
    size_t count = 0;
    bool peel = layers > 0;
    for (; count < items.size() && problem.item(items[count]).begin < end; ++count) {
      end = std::max(end, problem.item(items[count]).end);
      peel &= !problem.item(items[count]).pinned();
    }
    Part rest = {.base = base};
    for (const int32_t i : items.first(count)) {
      const Item& item = problem.item(i);
      // An item with padding is not peeled: it might be better on top, where its padding does not
      // count.
      if (peel && item.begin == begin && item.end == end && item.extent == item.size &&
          item.extent % problem.period() == 0 && problem.CanSink(item)) {
        partition.offsets[i] = rest.base;
        rest.base += item.extent;
      } else {
        rest.items.push_back(i);
      }
    }
    if (rest.base == base) {
      partition.parts.push_back(std::move(rest));
    } else {
      PartitionItems(problem, rest.items, rest.base, layers - 1, partition);
    }
    items = items.subspan(count);
  }
}

}  // namespace

Partition PartitionProblem(const Problem& problem, bool peel) {
  std::vector<int32_t> items(problem.item_count());
  std::iota(items.begin(), items.end(), 0);
  Partition partition = {.offsets = Offsets(items.size())};
  PartitionItems(problem, items, 0, peel ? kMaxLayers : 0, partition);
  return partition;
}

}  // namespace memfit::packing
