#include "memfit/planner/packing/parts.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace memfit::packing {
namespace {

// Each layer costs a pass over what remains, and lifetimes can nest to any depth.
constexpr int kMaxLayers = 32;

void DivideItems(const Problem& problem, std::span<const int32_t> items, int64_t base, int layers,
                 Division& division) {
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
      // One with padding might be better on top, where its padding does not count.
      if (peel && item.begin == begin && item.end == end && item.extent == item.size &&
          item.extent % problem.period() == 0 && problem.CanSink(item)) {
        division.offsets[i] = rest.base;
        rest.base += item.extent;
      } else {
        rest.items.push_back(i);
      }
    }
    if (rest.base == base) {
      division.parts.push_back(std::move(rest));
    } else {
      DivideItems(problem, rest.items, rest.base, layers - 1, division);
    }
    items = items.subspan(count);
  }
}

}  // namespace

Division Divide(const Problem& problem, bool peel) {
  std::vector<int32_t> items(problem.item_count());
  std::iota(items.begin(), items.end(), 0);
  Division division = {.offsets = Offsets(items.size())};
  DivideItems(problem, items, 0, peel ? kMaxLayers : 0, division);
  return division;
}

}  // namespace memfit::packing
