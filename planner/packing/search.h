// A complete depth-first search for a packing within a capacity.
//
// It builds from the bottom up. An unplaced item's floor is the lowest offset that clears the
// placed ones. At the lowest floor of all, the level, it takes the section with the fewest items
// that could sit there, and branches on the most urgent of them: either it sits there, or it is
// banned from there and has to rest on something else. Since any packing can be pushed down until
// every item rests on something, nothing is missed. Four rules prune:
//
// 1. In each section, the items that cannot start below a height must fit above that height.
// 2. A banned item must not fit whole in the hole that it left, or it could be moved there.
// 3. A banned item stays banned above items that lie within its lifetime, if it could change places
//    with them, and its identical twins are banned with it.
// 4. Groups of unplaced items that share no time are solved one at a time, the tightest first.
//
// Rules 1 and 4 follow MiniMalloc (Moffitt, ASPLOS 2023). A node costs about the size of its group.
// Where a piece starts above its item's offset, an item can rest on one with a higher offset. The
// packings are then still valid, but the search is not complete: see pair_search.h.
#ifndef MEMFIT_PLANNER_PACKING_SEARCH_H_
#define MEMFIT_PLANNER_PACKING_SEARCH_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "memfit/planner/packing/budget.h"
#include "memfit/planner/packing/occupancy.h"
#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

class Search {
 public:
  // `problem` must outlive it, and its pins must not clash.
  explicit Search(const Problem& problem);

  // Begins again, remembering only where it failed. It abandons the run after `max_failures`.
  void Start(int64_t capacity, std::span<const int64_t> urgency, int64_t max_failures);

  Outcome Continue(Budget& budget);

  // After kFound.
  Offsets offsets() const;

  // For each section, a count of its failures that fades with each start.
  std::span<const int64_t> failures() const { return failures_; }

 private:
  // What backtracking restores.
  struct State {
    int64_t floor = 0;    // Its offset, once it is placed.
    int64_t bound = 0;    // It cannot start below this. Above the floor only while it is banned.
    bool banned = false;  // From its floor.
  };

  struct Entry {
    int32_t begin;
    int32_t end;
    int64_t extent;
    int64_t alignment;
    State state;
    int64_t highest;  // Offset.
    int64_t urgency;
    int32_t support;     // What gave it its bound last, and so is tried first.
    int32_t first_twin;  // Twins are consecutive.
    bool pinned;
    bool sinks;  // Rule 3 applies.
    bool placed;
  };

  // A range of `open_`, in order of index and so of `begin`.
  struct Group {
    int32_t first;
    int32_t last;

    int32_t size() const { return last - first; }
  };

  struct Choice {
    Group group;
    int32_t item;
    int32_t position;  // Where in `open_` the item was.
    size_t trail_size;
    size_t placement_count;
    size_t agenda_size;
  };

  // A group that waits for its turn. If it fails, no choice made since it was split off is to
  // blame.
  struct Task {
    Group group;
    int64_t slack;
    size_t choice_count;
  };

  // The sections and heights at which rule 1 may have been broken.
  struct Dirt {
    int32_t begin = std::numeric_limits<int32_t>::max();
    int32_t end = 0;
    int64_t top = 0;
  };

  std::span<int32_t> Members(Group group) {
    return std::span(open_).subspan(group.first, group.size());
  }
  std::optional<int64_t> Clearance(int32_t below, int32_t above) const;
  bool Shelters(const Entry& banned, const Entry& below) const;
  int64_t Settle(int32_t item, int64_t offset);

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
  std::vector<int32_t> open_;  // Holds the groups. A placed item moves to just before its group.
  std::vector<int64_t> room_;  // For each section, how high its unplaced items could start.
  std::vector<int64_t> failures_;
  int64_t capacity_ = -1;
  int64_t failures_left_ = 0;
  int64_t work_ = 0;

  std::vector<std::pair<int32_t, State>> trail_;  // Old states.
  std::vector<Choice> placements_;
  std::vector<Choice> choices_;  // The placements that may still be turned into bans.
  std::vector<Task> agenda_;
  Group group_ = {};
  int64_t level_ = 0;
  Dirt dirt_;
  bool consistent_ = false;

  // Scratch.
  std::vector<int64_t> per_section_;
  std::vector<std::pair<int64_t, int32_t>> listed_;
};

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_SEARCH_H_
