#include "memfit/planner/packing/strategies/skyline.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace memfit::packing {
namespace {

// The skyline as a list of plateaus, with a cursor: the current plateau, and a stack for each side.
class Outline {
 public:
  explicit Outline(const Plateau& ground) : here_(ground) {}

  Plateau WalkDownToValley() {
    while (true) {
      if (!left_.empty() && left_.back().level == here_.level) here_.begin = Pop(left_).begin;
      if (!right_.empty() && right_.back().level == here_.level) here_.end = Pop(right_).end;
      if (LevelOf(left_) < here_.level) {
        right_.push_back(std::exchange(here_, Pop(left_)));
      } else if (LevelOf(right_) < here_.level) {
        left_.push_back(std::exchange(here_, Pop(right_)));
      } else {
        return here_;
      }
    }
  }

  void FillValley() { here_.level = std::min(LevelOf(left_), LevelOf(right_)); }

  // Raises a part of the current valley to `roof`, whose sections must lie within the valley.
  void Build(const Plateau& roof) {
    if (roof.end < here_.end) right_.push_back({roof.end, here_.end, here_.level});
    if (roof.begin > here_.begin) left_.push_back({here_.begin, roof.begin, here_.level});
    here_ = roof;
  }

 private:
  using Side = std::vector<Plateau>;  // The nearest is last.

  static int64_t LevelOf(const Side& side) { return side.empty() ? kInfinity : side.back().level; }

  static Plateau Pop(Side& side) {
    const Plateau nearest = side.back();
    side.pop_back();
    return nearest;
  }

  Side left_;
  Plateau here_;
  Side right_;
};

}  // namespace

Skyline::Skyline(const Problem& problem)
    : problem_(problem),
      leaves_(std::bit_ceil<uint32_t>(problem.item_count())),
      item_at_(leaves_, -1),
      nodes_(2 * leaves_) {
  std::vector<Point> points;
  for (int32_t i = 0; i < problem.item_count(); ++i) {
    const Item& item = problem.item(i);
    if (item.pinned()) {
      ground_ = std::max(ground_, SaturatingAdd(item.pin, item.extent));
    } else {
      points.push_back({item.begin, item.end, i});
    }
  }
  if (problem.has_pins() && !points.empty() && Occupancy::CanHoldPins(problem)) {
    pins_.emplace(problem);
    ground_ = 0;
  }
  BuildTree(points, 1);
  work_ = 150 * points.size();
}

void Skyline::BuildTree(std::span<Point> points, int32_t node) {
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
  BuildTree(points.first(half), 2 * node);
  BuildTree(points.subspan(half), 2 * node + 1);
}

bool Skyline::Summarize(int32_t node) {
  const Node& left = nodes_[2 * node];
  const Node& right = nodes_[2 * node + 1];
  const Node summary = {std::max(left.priority, right.priority),
                        std::max(left.last_begin, right.last_begin),
                        std::min(left.first_end, right.first_end)};
  return std::exchange(nodes_[node], summary) != summary;
}

void Skyline::FindHighestPriority(int32_t node, const Plateau& valley, Choice& choice) {
  work_ += 3;
  const Node& here = nodes_[node];
  if (here.priority <= choice.priority || here.last_begin < valley.begin ||
      here.first_end > valley.end) {
    return;
  }
  if (node >= leaves_) {
    choice = {here.priority, node};
    return;
  }
  const int32_t better = 2 * node + (nodes_[2 * node + 1].priority > nodes_[2 * node].priority);
  FindHighestPriority(better, valley, choice);
  FindHighestPriority(better ^ 1, valley, choice);
}

int32_t Skyline::Take(int32_t leaf) {
  nodes_[leaf] = {};
  for (int32_t node = leaf / 2; node > 0 && Summarize(node);) node /= 2;
  return item_at_[leaf - leaves_];
}

void Skyline::SetPriorities(std::span<const int64_t> priority) {
  for (int32_t leaf = 0; leaf < leaves_; ++leaf) {
    if (const int32_t i = item_at_[leaf]; i >= 0) {
      nodes_[leaves_ + leaf] = {priority[i], problem_.item(i).begin, problem_.item(i).end};
    }
  }
  for (int32_t node = leaves_ - 1; node > 0; --node) Summarize(node);
}

Offsets Skyline::Pack(std::span<const int64_t> priority, WorkLimit& work_limit) {
  Offsets offsets(problem_.item_count());
  std::ranges::transform(problem_.items(), offsets.begin(), &Item::pin);
  SetPriorities(priority);
  Outline outline({0, problem_.section_count(), ground_});
  while (nodes_[1].priority > 0) {
    const Plateau valley = outline.WalkDownToValley();
    Choice choice;
    FindHighestPriority(1, valley, choice);
    if (choice.priority == 0) {
      outline.FillValley();
      continue;
    }
    const int32_t index = Take(choice.leaf);
    const Item& item = problem_.item(index);
    offsets[index] = pins_ ? pins_->LowestFit(item, valley.level)
                           : SaturatingAlignUp(valley.level, item.alignment);
    outline.Build({item.begin, item.end, SaturatingAdd(offsets[index], item.extent)});
  }
  // Each step costs more once the tree outgrows the caches.
  const int64_t slowness = leaves_ > (1 << 18) ? 6 : leaves_ > (1 << 16) ? 5 : 4;
  work_limit.Spend((std::exchange(work_, 0) + 60 * problem_.item_count()) * slowness / 4);
  if (pins_) work_limit.Spend(pins_->TakeWork());
  return offsets;
}

}  // namespace memfit::packing
