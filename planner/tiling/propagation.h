// Tile propagation, the first stage of tiling. Given a tile size for the last of some consecutive
// groups, it works backwards through the ops' footprints to find which rows of each value every
// iteration of the tile loop computes. This is depth-first, or fused-layer, execution. The rows
// that neighbouring tiles share (the halo) are kept between iterations, so none is computed twice.
//
// "Rows" are positions along whichever axis a value is tiled on: an image's rows, tokens, the
// batch.
#ifndef MEMFIT_PLANNER_TILING_PROPAGATION_H_
#define MEMFIT_PLANNER_TILING_PROPAGATION_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "memfit/planner/schedule/schedule.h"

namespace memfit {

// Computes and caches the footprints (graph/footprint.h) of the nodes of a schedule, which must
// outlive this.
class FootprintCache {
 public:
  explicit FootprintCache(const Schedule& schedule);

  const Schedule& schedule() const { return schedule_; }
  int readers(ValueId value) const { return readers_[value]; }

  // Returns the footprint of each input, or nothing if the node cannot be tiled along that axis of
  // its result.
  const std::optional<Footprints>& Of(NodeId node, int axis);

  // Returns the node's attributes adjusted for one tile, such as its padding.
  Attributes Narrowed(NodeId node, int axis, const Tile& tile) const;

 private:
  struct Entry {
    bool asked = false;
    std::optional<Footprints> footprints;
  };

  Entry& At(NodeId node, int axis);

  const Schedule& schedule_;
  IdVector<ValueId, int> readers_;
  IdVector<NodeId, std::vector<Entry>> entries_;  // Indexed by node, and then by axis.
};

// The groups from `first` to `last` inclusive, run as one tile loop. The last group's result is
// split along `axis` into tiles of `tile_rows` rows.
struct TiledRegion {
  int first = 0, last = 0;
  int axis = 0;
  int64_t tile_rows = 0;
};

// How one value of a region is tiled. Iteration t computes its rows up to lead + t * tile_rows, and
// reads its rows from trail + (t - 1) * tile_rows on.
struct ValueTiling {
  Span MadeIn(int64_t iteration) const {
    const auto made = [&](int64_t t) {
      return std::clamp<int64_t>(lead + t * tile_rows, 0, total);
    };
    return {made(iteration - 1), made(iteration)};
  }
  int64_t FirstReadIn(int64_t iteration) const {
    return std::max<int64_t>(trail + (iteration - 1) * tile_rows, 0);
  }

  // The number of rows that must be kept from one iteration for the next.
  int64_t halo() const { return std::clamp<int64_t>(lead - trail, 0, total); }

  // Whether there is a halo, and it is small enough to be copied in front of each new tile.
  bool slides() const { return halo() > 0 && halo() <= 2 * tile_rows; }

  int axis = Footprint::kWhole;
  int64_t tile_rows = 0, lead = 0, trail = 0;
  int64_t total = 0;     // The number of rows that are needed in all.
  int reads = 0;         // How many times the region's nodes read the value.
  int last_reader = -1;  // The last group of the region that reads it.
  bool escapes = false;  // Whether the whole value is needed outside the region too.
};

// Grows a TiledRegion backwards from its last group, one group at a time, and keeps the ValueTiling
// of each value in it.
class TilePropagation {
 public:
  // `footprint_cache` must outlive this.
  explicit TilePropagation(FootprintCache& footprint_cache)
      : footprint_cache_(footprint_cache),
        tilings_(footprint_cache.schedule().graph.values.size()) {}

  // Starts an empty region that will end at the group `last`. Linear in the previous region's size.
  void Start(int last, int axis, int64_t tile_rows);

  // Adds the group before the region's first. Returns false if it cannot be tiled with the others,
  // and then Start must be called before any further use.
  bool Grow();

  const TiledRegion& region() const { return region_; }

  // `value` must be computed in the region.
  const ValueTiling& tiling(ValueId value) const { return tilings_[value]; }

  // The range of the loop's iterations, from the first that computes anything. Those before
  // iteration 1 only fill the halos.
  Span iterations() const { return iterations_; }

 private:
  bool AddNode(NodeId id, int group);
  bool MatchLastResult(const TensorType& type, ValueTiling& tiling) const;
  bool PropagateToInput(ValueId input, const Footprint& footprint, const ValueTiling& result,
                        int group);

  FootprintCache& footprint_cache_;
  TiledRegion region_;
  Span iterations_ = {1, 1};
  IdVector<ValueId, ValueTiling> tilings_;
  Values visited_;  // The values whose entries in `tilings_` Start must reset.
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TILING_PROPAGATION_H_
