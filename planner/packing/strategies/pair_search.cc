#include "memfit/planner/packing/strategies/pair_search.h"

#include <algorithm>
#include <utility>

namespace memfit::packing {

PairSearch::PairSearch(const Problem& problem, int64_t capacity)
    : problem_(problem), capacity_(capacity) {
  for (const Item& item : problem.items()) {
    offsets_.push_back(item.pinned() ? item.pin : 0);
    consistent_ &= problem.HighestOffset(item, capacity) >= 0;
  }
}

Outcome PairSearch::Continue(WorkLimit& work_limit) {
  while (work_limit.Remains()) {
    work_limit.Spend(50 + decisions_.size());
    if (!consistent_) {
      while (!decisions_.empty() && !decisions_.back().alternative) decisions_.pop_back();
      if (decisions_.empty()) return Outcome::kExhausted;
      Backtrack();
    } else if (!lifted_.empty()) {
      const int32_t item = lifted_.front();
      lifted_.pop_front();
      consistent_ = std::ranges::all_of(decisions_, [&](const Decision& decision) {
        return decision.constraint.below != item || Enforce(decision.constraint);
      });
    } else if (std::optional<Decision> decision = FindLowestClash(work_limit)) {
      Decide(*std::move(decision));
    } else {
      return Outcome::kFound;
    }
  }
  return Outcome::kPaused;
}

std::optional<PairSearch::Decision> PairSearch::FindLowestClash(WorkLimit& work_limit) const {
  std::optional<Decision> lowest;
  int64_t lowest_address = kInfinity;
  const auto compare = [&](int32_t i, const Segment& p, int32_t j, const Segment& q) {
    work_limit.Spend(4);
    if (p.end <= q.begin || q.end <= p.begin) return;
    const int64_t address = std::max(offsets_[i] + p.low, offsets_[j] + q.low);
    const int64_t p_top = SaturatingAdd(offsets_[i], p.high);
    const int64_t q_top = SaturatingAdd(offsets_[j], q.high);
    if (address >= std::min({p_top, q_top, lowest_address})) return;
    lowest_address = address;
    lowest = {{i, j, p.high - q.low}, Constraint{j, i, q.high - p.low}};
    if (q_top < p_top) std::swap(lowest->constraint, *lowest->alternative);
  };
  for (int32_t i = 0; i < problem_.item_count(); ++i) {
    const Item& item = problem_.item(i);
    for (int32_t j = i + 1; j < problem_.item_count() && problem_.item(j).begin < item.end; ++j) {
      for (const Segment& p : problem_.segments(item)) {
        for (const Segment& q : problem_.segments(problem_.item(j))) compare(i, p, j, q);
      }
    }
  }
  return lowest;
}

void PairSearch::Decide(Decision decision) {
  decision.before = offsets_;
  decisions_.push_back(std::move(decision));
  lifted_.clear();
  consistent_ = Enforce(decisions_.back().constraint);
}

bool PairSearch::Enforce(const Constraint& constraint) {
  const int64_t least = SaturatingAdd(offsets_[constraint.below], constraint.distance);
  if (least <= offsets_[constraint.above]) return true;
  const Item& item = problem_.item(constraint.above);
  const int64_t offset = offsets_[constraint.above] = SaturatingAlignUp(least, item.alignment);
  if (std::ranges::find(lifted_, constraint.above) == lifted_.end())
    lifted_.push_back(constraint.above);
  // Detects a cycle of constraints that cannot be met. Alignments repeat with the problem's period,
  // so once the newest constraint has lifted its own `below` item by a whole period, it would go on
  // lifting it for ever.
  const Decision& newest = decisions_.back();
  if (constraint.above == newest.constraint.below &&
      offset - newest.before[constraint.above] >= problem_.period()) {
    return false;
  }
  return offset <= problem_.HighestOffset(item, capacity_);
}

void PairSearch::Backtrack() {
  Decision failed = std::move(decisions_.back());
  decisions_.pop_back();
  offsets_ = std::move(failed.before);
  Decide({.constraint = *failed.alternative});
}

}  // namespace memfit::packing
