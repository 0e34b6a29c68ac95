// Works out how a run of groups can be computed in rounds, a few rows of each value at a time.
//
// "Rows" are positions along whichever axis a value is cut on: an image's rows, tokens, the batch.
#ifndef MEMFIT_PLANNER_TILE_CHAIN_H_
#define MEMFIT_PLANNER_TILE_CHAIN_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "memfit/planner/draft.h"

namespace memfit {

// The ops' footprints for the nodes of a draft, which must outlive this.
class Cuts {
 public:
  explicit Cuts(const Draft& draft);

  const Draft& draft() const { return draft_; }
  int readers(ValueId value) const { return readers_[value]; }

  // Nothing if the node cannot be cut along that axis of its result.
  const std::optional<Footprints>& Of(NodeId node, int axis);

  // The attributes for one tile.
  Attributes Narrowed(NodeId node, int axis, const Tile& tile) const;

 private:
  struct Known {
    bool asked = false;
    std::optional<Footprints> footprints;
  };

  Known& At(NodeId node, int axis);

  const Draft& draft_;
  IdVector<ValueId, int> readers_;
  IdVector<NodeId, std::vector<Known>> known_;  // For each axis.
};

// The groups from `first` to `last`, with the last's result cut into tiles of `step` rows.
struct Stretch {
  int first = 0, last = 0;
  int axis = 0;
  int64_t step = 0;
};

// How one value moves through a chain. Round t makes its rows up to lead + t * step, and reads
// those from trail + (t - 1) * step on.
struct Flow {
  Span MadeIn(int64_t round) const {
    const auto made = [&](int64_t t) { return std::clamp<int64_t>(lead + t * step, 0, total); };
    return {made(round - 1), made(round)};
  }
  int64_t FirstReadIn(int64_t round) const {
    return std::max<int64_t>(trail + (round - 1) * step, 0);
  }

  // The rows that must be kept from one round for the next.
  int64_t halo() const { return std::clamp<int64_t>(lead - trail, 0, total); }

  // Whether those are few enough to be copied in front of each new tile.
  bool slides() const { return halo() > 0 && halo() <= 2 * step; }

  int axis = Footprint::kWhole;
  int64_t step = 0, lead = 0, trail = 0;
  int64_t total = 0;     // The rows that are ever needed.
  int reads = 0;         // In the chain.
  int last_reader = -1;  // A group.
  bool leaves = false;   // Whether something outside needs it too, whole.
};

// It starts empty, and grows backwards from its last group. No row is computed twice.
class Chain {
 public:
  // `cuts` must outlive this.
  explicit Chain(Cuts& cuts) : cuts_(cuts), flows_(cuts.draft().graph.values.size()) {}

  // Empties it, at a cost of its length.
  void Start(int last, int axis, int64_t step);

  // Takes in the group before the first. If it cannot, it returns false and must start anew.
  bool Grow();

  const Stretch& stretch() const { return stretch_; }

  // For a value that the chain makes.
  const Flow& flow(ValueId value) const { return flows_[value]; }

  // From the first in which anything is made. The early ones only fill the halos.
  Span rounds() const { return rounds_; }

 private:
  bool Take(NodeId id, int group);
  bool Pace(const TensorType& type, Flow& flow) const;
  bool Demand(ValueId input, const Footprint& footprint, const Flow& result, int group);

  Cuts& cuts_;
  Stretch stretch_;
  Span rounds_ = {1, 1};
  IdVector<ValueId, Flow> flows_;
  Values met_;  // The others' flows are blank.
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TILE_CHAIN_H_
