// An index of the addresses that placed items occupy over time. It finds the lowest offset where
// another item fits, for first fit, and for the algorithms that must avoid pinned items.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_OCCUPANCY_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_OCCUPANCY_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "memfit/planner/packing/internal/problem.h"

namespace memfit::packing {

// Sections are grouped into blocks, and the blocks are the leaves of a binary tree. Each node lists
// the address ranges that are occupied in any of its sections, with adjacent ranges merged, so a
// stack of any height without holes is one entry. Segments that cover only a part of a block are
// also listed one by one. An operation costs about the square root of the mean lifetime, and pairs
// of overlapping items are never stored.
class Occupancy {
 public:
  // Whether an index of the pinned items, or of all items, stays within some hundreds of megabytes.
  // It does unless about a hundred thousand items are live together.
  static bool CanHoldPins(const Problem& problem);
  static bool CanHoldAll(const Problem& problem);

  // Starts with the pinned items. `problem` must outlive it.
  explicit Occupancy(const Problem& problem);

  // Removes all but the pinned items.
  void Reset();

  void Add(const Item& item, int64_t offset);

  // The lowest aligned offset, not below `from`, at which `item` overlaps nothing, or kInfinity.
  int64_t LowestFit(const Item& item, int64_t from = 0);

  // The work done since the last call, in the units of WorkLimit.
  int64_t TakeWork() { return std::exchange(work_, 0); }

 private:
  // The absolute addresses `low` to `high`, occupied in the sections `begin` to `end`.
  using Range = Segment;
  using Ranges = std::vector<Range>;  // Ordered by `low`.

  // The rest of one list of ranges, which a segment of the queried item has yet to be checked
  // against.
  struct Cursor {
    const Range* next;
    const Range* end;
    Segment segment;
  };

  void Merge(Ranges& ranges, const Range& range);
  void Insert(Ranges& ranges, const Range& range);
  void OpenCursors(const Segment& segment, int64_t offset);

  const Problem& problem_;
  int shift_;       // A block is 2^shift_ sections.
  int32_t leaves_;  // A power of two.
  // For each tree node, with the root at 1: the merged ranges that are occupied in any of its
  // sections.
  std::vector<Ranges> touching_;
  // For each block: the merged ranges of the segments that span it.
  std::vector<Ranges> covering_;
  std::vector<Ranges> partial_;  // For each block: the ranges of its other segments, unmerged.
  std::vector<Cursor> cursors_;
  int64_t work_ = 0;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_OCCUPANCY_H_
