// A complete depth-first branch-and-bound search for a packing within a capacity.
//
// It places items from the bottom up. An unplaced item's "floor" is the lowest offset that clears
// the placed items, and the "level" is the lowest floor of the items that are not banned. The
// search picks a section in which few items could sit at the level, and branches on the one with
// the highest priority: either it is placed there, or it is "banned" from that offset and must rest
// on an item that is placed later. Any packing can be pushed down until every item rests on
// something, so none is missed. Four rules prune:
//
// 1. In each section, the items that cannot start below a height must fit above that height.
// 2. A banned item must not fit whole in the hole that it left, or it could be moved there.
// 3. A banned item stays banned above items that lie within its lifetime, if it could swap places
//    with them. Items identical to it, its "twins", are banned with it.
// 4. Groups of unplaced items that share no time are solved one at a time, the tightest first.
//
// Rules 1 and 4 follow MiniMalloc (Moffitt, ASPLOS 2023). A node costs about the size of its group.
// Where a segment starts above its item's offset, an item can rest on one with a higher offset. The
// packings are then still valid, but the search is not complete: see pair_search.h.
#ifndef MEMFIT_PLANNER_PACKING_STRATEGIES_SEARCH_H_
#define MEMFIT_PLANNER_PACKING_STRATEGIES_SEARCH_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "memfit/planner/packing/internal/occupancy.h"
#include "memfit/planner/packing/internal/problem.h"
#include "memfit/planner/packing/internal/work_limit.h"

namespace memfit::packing {

class Search {
 public:
  // `problem` must outlive it, and its pins must not clash.
  explicit Search(const Problem& problem);

  // Starts a new run, which keeps only the failure counts of earlier ones. The run is abandoned
  // after `max_failures` backtracks.
  void Start(int64_t capacity, std::span<const int64_t> priority, int64_t max_failures);

  Outcome Continue(WorkLimit& work_limit);

  // The packing, once Continue has returned kFound.
  Offsets offsets() const;

  // For each section, a scaled count of the times that rule 1 failed there. It decays at each
  // Start.
  std::span<const int64_t> failures() const { return failures_; }

 private:
  // The part of an item's state that backtracking restores.
  struct State {
    int64_t floor = 0;    // The item's floor, which becomes its offset when it is placed.
    int64_t bound = 0;    // A lower bound on its offset. Above the floor only while it is banned.
    bool banned = false;  // Whether it may not be placed at its floor.
  };

  // The search's record of one item.
  struct Entry {
    int32_t begin;
    int32_t end;
    int64_t extent;
    int64_t alignment;
    State state;
    int64_t highest;  // The highest offset at which it fits the capacity.
    int64_t priority;
    int32_t support;     // The item that last set its bound, which is tried first; or -1.
    int32_t first_twin;  // The first of the items identical to it, which are consecutive.
    bool pinned;
    bool can_sink;  // Whether the swap of rule 3 applies to it.
    bool placed;
  };

  // Unplaced items that are solved together: a range of `open_`, sorted by index and so by `begin`.
  struct Group {
    int32_t first;
    int32_t last;

    int32_t size() const { return last - first; }
  };

  // A decision to place an item, with what is needed to undo it.
  struct Choice {
    Group group;
    int32_t item;
    int32_t position;  // Where in `open_` the item was.
    size_t trail_size;
    size_t placement_count;
    size_t agenda_size;
  };

  // A group that is waiting to be solved. It is independent of the choices made since it was split
  // off, so if it fails, the search backjumps over them.
  struct Task {
    Group group;
    int64_t slack;
    size_t choice_count;
  };

  // The sections and heights at which rule 1 has to be checked again.
  struct DirtyRegion {
    int32_t begin = std::numeric_limits<int32_t>::max();
    int32_t end = 0;
    int64_t top = 0;
  };

  std::span<int32_t> Members(Group group) {
    return std::span(open_).subspan(group.first, group.size());
  }
  std::optional<int64_t> Clearance(int32_t below, int32_t above) const;
  bool CanSwap(const Entry& banned, const Entry& below) const;
  int64_t LowestLegalOffset(int32_t item, int64_t offset);

  void SetCapacity(int64_t capacity);
  void Descend();
  void Backtrack();
  void TakeTask();
  void Undo(size_t trail_size, size_t placement_count);

  int32_t Choose();
  void Split();
  int64_t Slack(Group group);

  // These return false at a contradiction.
  bool Update(int32_t item, State state);
  bool Place(int32_t item);
  bool Ban(int32_t item);
  bool Propagate();
  bool FindSupport(int32_t item);
  bool SectionsFit();

  const Problem& problem_;
  std::optional<Occupancy> pins_;
  std::vector<Entry> entries_;
  // The items of all groups. A placed item moves to just before its group.
  std::vector<int32_t> open_;
  // For each section, the highest address from which its unplaced items would still fit.
  std::vector<int64_t> room_;
  std::vector<int64_t> failures_;
  int64_t capacity_ = -1;
  int64_t failures_left_ = 0;
  int64_t work_ = 0;

  std::vector<std::pair<int32_t, State>> trail_;  // The undo log: items and their old states.
  std::vector<Choice> placements_;
  std::vector<Choice> choices_;  // The placements that may still be turned into bans.
  std::vector<Task> agenda_;
  Group group_ = {};
  int64_t level_ = 0;
  DirtyRegion dirty_;
  bool consistent_ = false;

  // Scratch.
  std::vector<int64_t> per_section_;
  std::vector<std::pair<int64_t, int32_t>> listed_;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_STRATEGIES_SEARCH_H_
