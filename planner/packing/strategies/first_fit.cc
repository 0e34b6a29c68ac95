#include "memfit/planner/packing/strategies/first_fit.h"

#include <algorithm>

namespace memfit::packing {

void FirstFit::Start(std::span<const int64_t> priority, Offsets hints) {
  occupancy_.Reset();
  hints_ = std::move(hints);
  offsets_.clear();
  attempts_.clear();
  for (int32_t i = 0; i < problem_.item_count(); ++i) {
    const Item& item = problem_.item(i);
    offsets_.push_back(item.pin);
    if (item.pinned()) continue;
    attempts_.push_back({priority[i], i, false});
    if (!hints_.empty() && hints_[i] >= 0) attempts_.push_back({-hints_[i], i, true});
  }
  std::ranges::sort(attempts_, [](const Attempt& a, const Attempt& b) {
    if (a.at_hint != b.at_hint) return b.at_hint;
    return a.rank != b.rank ? a.rank < b.rank : a.item > b.item;
  });
}

bool FirstFit::Continue(WorkLimit& work_limit) {
  for (; !attempts_.empty() && work_limit.Remains(); attempts_.pop_back()) {
    const Attempt attempt = attempts_.back();
    if (offsets_[attempt.item] >= 0) continue;
    const Item& item = problem_.item(attempt.item);
    const int64_t from = attempt.at_hint ? hints_[attempt.item] : 0;
    const int64_t offset = occupancy_.LowestFit(item, from);
    if (!attempt.at_hint || offset == from) {
      offsets_[attempt.item] = offset;
      occupancy_.Add(item, offset);
    }
    work_limit.Spend(100 + occupancy_.TakeWork());
  }
  return attempts_.empty();
}

}  // namespace memfit::packing
