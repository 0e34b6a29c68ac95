#include "memfit/planner/packing/skyline.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace memfit::packing {

Skyline::Skyline(const Problem& problem)
    : problem_(problem),
      leaves_(std::bit_ceil<uint32_t>(problem.item_count())),
      item_at_(leaves_, -1),
      nodes_(2 * leaves_) {
  std::vector<Point> points;
  for (int32_t i = 0; i < problem.item_count(); ++i) {
    const Item& item = problem.item(i);
    if (!item.pinned()) points.push_back({item.begin, item.end, i});
  }
  if (problem.has_pins() && !points.empty()) pins_.emplace(problem);
  Arrange(points, 1);
  work_ = 150 * points.size();
}

void Skyline::Arrange(std::span<Point> points, int32_t node) {
  if (points.empty()) return;
  if (node >= leaves_) {
    item_at_[node - leaves_] = points[0].item;
    return;
  }
  const auto spread = [&](int32_t Point::* axis) {
    const auto [least, most] = std::ranges::minmax(points, {}, axis);
    return most.*axis - least.*axis;
  };
  const auto axis = spread(&Point::begin) >= spread(&Point::end) ? &Point::begin : &Point::end;
  const size_t half = points.size() / 2;
  // The item breaks ties, so that every standard library builds the same tree.
  std::ranges::nth_element(points, points.begin() + half, {}, [axis](const Point& point) {
    return int64_t{point.*axis} << 32 | point.item;
  });
  Arrange(points.first(half), 2 * node);
  Arrange(points.subspan(half), 2 * node + 1);
}

bool Skyline::Summarize(int32_t node) {
  const Node& left = nodes_[2 * node];
  const Node& right = nodes_[2 * node + 1];
  const Node summary = {std::max(left.urgency, right.urgency),
                        std::max(left.last_begin, right.last_begin),
                        std::min(left.first_end, right.first_end)};
  return std::exchange(nodes_[node], summary) != summary;
}

void Skyline::FindMostUrgent(int32_t node, const Ledge& valley, Choice& choice) {
  work_ += 3;
  const Node& here = nodes_[node];
  if (here.urgency <= choice.urgency || here.last_begin < valley.begin ||
      here.first_end > valley.end) {
    return;
  }
  if (node >= leaves_) {
    choice = {here.urgency, node};
    return;
  }
  const int32_t better = 2 * node + (nodes_[2 * node + 1].urgency > nodes_[2 * node].urgency);
  FindMostUrgent(better, valley, choice);
  FindMostUrgent(better ^ 1, valley, choice);
}

int32_t Skyline::Take(int32_t leaf) {
  nodes_[leaf] = {};
  for (int32_t node = leaf / 2; node > 0 && Summarize(node);) node /= 2;
  return item_at_[leaf - leaves_];
}

Offsets Skyline::Pack(std::span<const int64_t> urgency, Budget& budget) {
  Offsets offsets(problem_.item_count());
  std::ranges::transform(problem_.items(), offsets.begin(), &Item::pin);
  for (int32_t leaf = 0; leaf < leaves_; ++leaf) {
    if (const int32_t i = item_at_[leaf]; i >= 0) {
      nodes_[leaves_ + leaf] = {urgency[i], problem_.item(i).begin, problem_.item(i).end};
    }
  }
  for (int32_t node = leaves_ - 1; node > 0; --node) Summarize(node);

  // The skyline on each side of the current ledge, nearest last.
  std::vector<Ledge> left;
  std::vector<Ledge> right;
  Ledge ledge = {0, problem_.section_count(), 0};
  const auto level_of = [](const std::vector<Ledge>& side) {
    return side.empty() ? kTooHigh : side.back().level;
  };
  const auto pop = [](std::vector<Ledge>& side) {
    const Ledge nearest = side.back();
    side.pop_back();
    return nearest;
  };
  while (nodes_[1].urgency > 0) {
    if (!left.empty() && left.back().level == ledge.level) ledge.begin = pop(left).begin;
    if (!right.empty() && right.back().level == ledge.level) ledge.end = pop(right).end;
    if (level_of(left) < ledge.level) {
      right.push_back(std::exchange(ledge, pop(left)));
      continue;
    }
    if (level_of(right) < ledge.level) {
      left.push_back(std::exchange(ledge, pop(right)));
      continue;
    }
    Choice choice;
    FindMostUrgent(1, ledge, choice);
    if (choice.urgency == 0) {
      ledge.level = std::min(level_of(left), level_of(right));
      continue;
    }
    const int32_t index = Take(choice.leaf);
    const Item& item = problem_.item(index);
    offsets[index] =
        pins_ ? pins_->LowestFit(item, ledge.level) : Aligned(ledge.level, item.alignment);
    const Ledge roof = {item.begin, item.end, Above(offsets[index], item.extent)};
    if (item.end < ledge.end) right.push_back({item.end, ledge.end, ledge.level});
    if (item.begin > ledge.begin) left.push_back({ledge.begin, item.begin, ledge.level});
    ledge = roof;
  }
  // A tree that outgrows the caches is slower by the step.
  const int64_t slowness = leaves_ > (1 << 18) ? 6 : leaves_ > (1 << 16) ? 5 : 4;
  budget.Spend((std::exchange(work_, 0) + 60 * problem_.item_count()) * slowness / 4);
  if (pins_) budget.Spend(pins_->TakeWork());
  return offsets;
}

}  // namespace memfit::packing
