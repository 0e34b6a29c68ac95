#include "memfit/planner/packing/first_fit.h"

#include <algorithm>

namespace memfit::packing {

void FirstFit::Start(std::span<const int64_t> urgency, Offsets wishes) {
  occupancy_.Reset();
  wishes_ = std::move(wishes);
  offsets_.clear();
  turns_.clear();
  for (int32_t i = 0; i < problem_.item_count(); ++i) {
    const Item& item = problem_.item(i);
    offsets_.push_back(item.pin);
    if (item.pinned()) continue;
    turns_.push_back({urgency[i], i, false});
    if (!wishes_.empty() && wishes_[i] >= 0) turns_.push_back({-wishes_[i], i, true});
  }
  std::ranges::sort(turns_, [](const Turn& a, const Turn& b) {
    if (a.wish != b.wish) return b.wish;
    return a.rank != b.rank ? a.rank < b.rank : a.item > b.item;
  });
}

bool FirstFit::Continue(Budget& budget) {
  for (; !turns_.empty() && budget.Remains(); turns_.pop_back()) {
    const Turn turn = turns_.back();
    if (offsets_[turn.item] >= 0) continue;
    const Item& item = problem_.item(turn.item);
    const int64_t from = turn.wish ? wishes_[turn.item] : 0;
    const int64_t offset = occupancy_.LowestFit(item, from);
    if (!turn.wish || offset == from) {
      offsets_[turn.item] = offset;
      occupancy_.Add(item, offset);
    }
    budget.Spend(100 + occupancy_.TakeWork());
  }
  return turns_.empty();
}

}  // namespace memfit::packing
