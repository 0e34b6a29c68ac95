// The skyline heuristic: builds a packing from the bottom up, in about O(n log n). It is the first
// pass that Pack makes.
//
// The skyline is the upper outline of the items placed so far, and a valley is a flat part of it
// that is lower than both neighbours. The heuristic takes a valley, and puts in it the item with
// the highest priority whose lifetime lies inside it. If there is none, it raises the valley to its
// lower neighbour. This is the best-fit rule of Burke, Kendall and Whitwell for strip packing, with
// the horizontal positions fixed. Valleys do not affect each other, so the nearest is taken next.
// An item's gaps are treated as occupied.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_SKYLINE_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_SKYLINE_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "memfit/planner/packing/internal/occupancy.h"
#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/internal/work_limit.h"

namespace memfit::packing {

// A flat part of the skyline: the sections `begin` to `end`, at the address `level`.
struct Plateau {
  int32_t begin;
  int32_t end;
  int64_t level;
};

class Skyline {
 public:
  // `problem` must outlive it.
  explicit Skyline(const Problem& problem);

  // Runs one pass. `priority` has a positive number for each item. The work is charged to
  // `work_limit`, but the pass always finishes.
  Offsets Pack(std::span<const int64_t> priority, WorkLimit& work_limit);

 private:
  // A node of a k-d tree of the unplaced items, keyed on (begin, end). The tree is complete, with
  // its root at index 1. A node summarises the items below it, so that a query can skip most
  // subtrees.
  struct Node {
    int64_t priority = 0;  // The highest in the subtree, or 0 if that is empty.
    int32_t last_begin = -1;
    int32_t first_end = std::numeric_limits<int32_t>::max();

    bool operator==(const Node&) const = default;
  };
  struct Point {
    int32_t begin;
    int32_t end;
    int32_t item;
  };
  struct Choice {
    int64_t priority = 0;
    int32_t leaf = 0;
  };

  void BuildTree(std::span<Point> points, int32_t node);
  void SetPriorities(std::span<const int64_t> priority);
  // Recomputes a node from its children, and returns whether it changed.
  bool Summarize(int32_t node);
  void FindHighestPriority(int32_t node, const Plateau& valley, Choice& choice);
  int32_t Take(int32_t leaf);

  const Problem& problem_;
  std::optional<Occupancy> pins_;
  // The starting level: 0, or the top of the pinned items if they are too many to index.
  int64_t ground_ = 0;
  int32_t leaves_;
  std::vector<int32_t> item_at_;  // The item of each leaf, or -1.
  std::vector<Node> nodes_;
  int64_t work_ = 0;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_SKYLINE_H_
