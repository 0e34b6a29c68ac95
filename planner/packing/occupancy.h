// The addresses that placed items hold, for finding the lowest place where another one fits.
#ifndef MEMFIT_PLANNER_PACKING_OCCUPANCY_H_
#define MEMFIT_PLANNER_PACKING_OCCUPANCY_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

// Sections are grouped into blocks, and blocks into a binary tree. Each node lists the addresses
// that are held at any of its times, merged, so a solid stack of any height is one entry. Pieces
// that cover only a part of a block are also kept singly. An operation costs about the square root
// of the mean lifetime, and no pair of overlapping items is ever stored.
class Occupancy {
 public:
  // Whether the pinned items, or all of them, will fit some hundreds of megabytes. Only
  // about a hundred thousand items that are live together do not.
  static bool CanHoldPins(const Problem& problem);
  static bool CanHoldAll(const Problem& problem);

  // Starts with the pinned items. `problem` must outlive it.
  explicit Occupancy(const Problem& problem);

  // Leaves only the pinned items.
  void Reset();

  void Add(const Item& item, int64_t offset);

  // The lowest aligned offset from `from` up at which `item` clashes with nothing, or kTooHigh.
  int64_t LowestFit(const Item& item, int64_t from = 0);

  // The work done since the last call.
  int64_t TakeWork() { return std::exchange(work_, 0); }

 private:
  // The addresses `low` to `high`, held in the sections `begin` to `end`.
  using Run = Piece;
  using Runs = std::vector<Run>;  // Ordered by `low`.

  // The runs that a piece has yet to clear.
  struct Cursor {
    const Run* next;
    const Run* end;
    Piece piece;
  };

  void Merge(Runs& runs, const Run& run);
  void Insert(Runs& runs, const Run& run);
  void OpenCursors(const Piece& piece, int64_t offset);

  const Problem& problem_;
  int shift_;                   // A block is 2^shift_ sections.
  int32_t leaves_;              // A power of two.
  std::vector<Runs> touching_;  // For each node, with the root at 1: merged.
  std::vector<Runs> covering_;  // For each block, what is held throughout: merged.
  std::vector<Runs> partial_;   // For each block, the rest.
  std::vector<Cursor> cursors_;
  int64_t work_ = 0;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_OCCUPANCY_H_
