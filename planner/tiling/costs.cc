#include "memfit/planner/tiling/costs.h"

#include <algorithm>
#include <array>
#include <set>

#include "memfit/base/bytes.h"
#include "memfit/planner/analysis/lifetimes.h"

namespace memfit {
namespace {

// Regions have at most kMaxRegionGroups groups, and fewer in a large graph. A graph so large that
// this limit falls below kMinRegionGroups is not tiled.
constexpr int kMaxRegionGroups = 160, kMinRegionGroups = 6;
constexpr int kMaxGroupVisits = 60'000;  // Over all regions, for each tile size.
constexpr int64_t kMostTiles = 256;
constexpr size_t kMaxEscaping = 12;
// Each tile of a node needs a slice of each operand. Operands beyond the usual few, as in a wide
// Concat, are counted as groups, and their number over all the tiles of one group is limited.
constexpr int64_t kUsualOperands = 4, kMostExtraOperands = 4096;

struct Cost {
  int64_t bytes = 0;
  double nanoseconds = 0;
};

// The cost with the fastest kernels, and the cost with those of the least workspace.
using Costs = std::array<Cost, 2>;

// The memory and time of one group when it is not tiled, as its buffer assignment gives them.
struct UntiledGroup {
  int64_t before = 0;  // Arena bytes that are live as it starts.
  Costs costs;         // The bytes are all the live arena bytes while it runs.
};

std::vector<UntiledGroup> MeasureUntiled(const BufferAssignment& assignment,
                                         const IdVector<StorageId, Lifetime>& lifetimes, int groups,
                                         KernelCache& kernel_cache) {
  const Plan& plan = assignment.plan;
  std::vector<UntiledGroup> untiled(groups + 1);
  for (const StorageId id : plan.storages.ids()) {
    if (plan.storages[id].kind != StorageKind::kArena || lifetimes[id].touches == 0) continue;
    untiled[assignment.step_info[StepId(lifetimes[id].begin)].group + 1].before +=
        plan.storages[id].bytes;
    untiled[assignment.step_info[StepId(lifetimes[id].end - 1)].group + 1].before -=
        plan.storages[id].bytes;
  }
  for (int group = 1; group <= groups; ++group) untiled[group].before += untiled[group - 1].before;
  const MemoryProfile profile = LiveBytes(plan, {StorageKind::kArena});
  for (const StepId id : plan.steps.ids()) {
    const auto& [fast, group] = assignment.step_info[id];
    const SelectedKernelPtr kernels[] = {fast, kernel_cache.WithLessWorkspace(fast, 0)};
    for (const int variant : {0, 1}) {
      Cost& cost = untiled[group].costs[variant];
      cost.bytes = std::max(cost.bytes, profile.At(id.index()) - fast->workspace_bytes() +
                                            kernels[variant]->workspace_bytes());
      cost.nanoseconds += kernels[variant]->nanoseconds;
    }
  }
  return untiled;
}

// Returns the axes to try tiling on. The outermost in memory is used, so that each tile is
// contiguous. With a batch of one, that may be the channels or the heads, and then the next axis is
// tried too.
Ints AxesToCut(const Shape& shape, const Strides& strides) {
  Ints axes;
  for (const int axis : OrderOf(shape, strides)) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  axes.resize(std::min<size_t>(axes.size(), axes.size() > 2 && axes[0] == 1 ? 2 : 1));
  return axes;
}

// Returns the tile sizes to try. Powers of two and their triples suit the kernels' blocks, and half
// the extent gives the fewest tiles.
std::set<int64_t> TileSizesFor(int64_t extent) {
  std::set<int64_t> sizes = {CeilDiv(extent, 2)};
  for (int64_t power = 1; power < extent; power *= 2) {
    for (const int64_t tile_rows : {power, power >= 4 ? 3 * power : power}) {
      // Single rows can be tiled again along another axis, so they may make four times as many
      // tiles.
      if (2 * tile_rows <= extent + 1 &&
          tile_rows * kMostTiles * (tile_rows == 1 ? 4 : 1) >= extent)
        sizes.insert(tile_rows);
    }
  }
  return sizes;
}

void Resize(Operand& operand, int axis, int64_t rows) {
  const bool dense = IsDense(operand.shape(), operand.strides);
  const AxisOrder order = OrderOf(operand.shape(), operand.strides);
  operand.type.shape[axis] = rows;
  operand.constant = false;
  if (dense) operand.strides = DenseStrides(operand.shape(), order);
}

class Estimator {
 public:
  Estimator(const Schedule& schedule, const BufferAssignment& assignment, const Folding& folding,
            KernelCache& kernel_cache)
      : schedule_(schedule),
        assignment_(assignment),
        folding_(folding),
        kernel_cache_(kernel_cache),
        footprint_cache_(schedule) {
    for (int group = 0; group < schedule.size(); ++group) {
      made_in_place_.push_back(IsMadeInPlace(group));
      peak_ = std::max(peak_, untiled_[group].costs[0].bytes);
    }
  }

  std::vector<RegionOption> Run(bool tiles) && {
    const int longest =
        !tiles ? 0 : std::min(kMaxGroupVisits / std::max(schedule_.size(), 1), kMaxRegionGroups);
    for (int last = 0; last < schedule_.size(); ++last) {
      AddOptions({{last, last}}, untiled_[last].costs);
      const bool only_views = schedule_.IsView(last) && untiled_[last].costs[0].nanoseconds == 0;
      if (only_views || longest < kMinRegionGroups) continue;
      const ValueId result = schedule_.results(last)[0];
      for (const int axis :
           AxesToCut(TypeOf(result).shape, plan_.placements[result].layout.strides)) {
        for (const int64_t tile_rows : TileSizesFor(TypeOf(result).shape[axis])) {
          propagation_.Start(last, axis, tile_rows);
          AddRegions(longest);
        }
      }
    }
    return std::move(options_);
  }

 private:
  // Running totals over the groups that a region has grown to include.
  struct RegionTotals {
    int64_t halos = 0, groups = 0;
    // The bytes of tiles and workspaces that are live at each group, indexed from the last group
    // backwards, for both kinds of kernels in Costs.
    std::vector<std::array<int64_t, 2>> tiles;
    Costs most;  // The maximum of `tiles`, and the total time.
    int64_t untiled_peak = 0;
    Values escaping;
    // For each value, the last group that reads a view of it.
    absl::flat_hash_map<ValueId, int> viewed_until;
  };

  const TensorType& TypeOf(ValueId value) const { return schedule_.graph.values[value].type; }

  void AddOptions(RegionOption option, const Costs& costs) {
    for (const Cost& cost : std::span(costs).first(costs[1].bytes < costs[0].bytes ? 2 : 1)) {
      option.peak = cost.bytes;
      option.nanoseconds = cost.nanoseconds;
      options_.push_back(option);
    }
  }

  void AddRegions(int longest) {
    RegionTotals totals;
    totals.tiles.reserve(longest);
    while (std::ssize(totals.tiles) < longest && propagation_.Grow() &&
           AddFirstGroup(propagation_, totals)) {
      // Both terms only grow with the region, so no longer region would lower the peak either.
      if (totals.most[1].bytes + totals.halos >= peak_) break;
      const TiledRegion& region = propagation_.region();
      if (schedule_.IsView(region.first)) continue;
      const int64_t held = untiled_[region.first].before +
                           EscapingBytes(totals.escaping, region.first) + totals.halos;
      Costs costs = totals.most;
      for (Cost& cost : costs) cost.bytes += held;
      if (costs[1].bytes < totals.untiled_peak)
        AddOptions({.region = region,
                    .groups = totals.groups,
                    .can_nest = region.tile_rows == 1 && totals.halos == 0},
                   costs);
    }
  }

  // Adds the region's first group to `totals`. Returns false if the region cannot include it.
  bool AddFirstGroup(const TilePropagation& propagation, RegionTotals& totals) {
    const int group = propagation.region().first, last = propagation.region().last;
    const ValueId result = schedule_.results(group)[0];
    const ValueTiling& tiling = propagation.tiling(result);
    const int64_t extent = TypeOf(result).shape[tiling.axis],
                  row_bytes = TypeOf(result).bytes() / extent;
    const int64_t tile_rows = std::min(tiling.tile_rows, tiling.total),
                  halo = tiling.halo() * row_bytes;
    const int64_t first_rows = (tiling.lead % tile_rows + tile_rows - 1) % tile_rows + 1;
    const int64_t tiles = 1 + CeilDiv(std::max<int64_t>(tiling.total - first_rows, 0), tile_rows);
    const int64_t extra_operands = tiles * ExtraOperands(group);
    if (extra_operands > kMostExtraOperands) return false;
    const std::optional<Costs>& tile = TileCosts(group, tiling.axis, tile_rows);
    if (tiling.escapes) totals.escaping.push_back(result);
    if (!tile || totals.escaping.size() > kMaxEscaping) return false;

    const auto viewed = totals.viewed_until.find(result);
    const int until = std::max(
        {tiling.last_reader, viewed != totals.viewed_until.end() ? viewed->second : 0, group});
    const bool view = schedule_.IsView(group);
    if (view) {
      int& base = totals.viewed_until[schedule_.head(group).inputs[0]];
      base = std::max(base, until);
    }
    // The tile of an escaping value with no halo is written directly into the whole value, and
    // takes no bytes of its own. A tile computed in place counts only from the next group on.
    const int64_t bytes =
        halo > 0 ? tile_rows * row_bytes + (tiling.slides() ? halo : tile_rows * row_bytes)
        : view || tiling.escapes ? 0
                                 : tile_rows * row_bytes;
    const int from = group + (halo == 0 && made_in_place_[group]);
    totals.groups += tiles + extra_operands;
    totals.halos += halo;
    totals.tiles.push_back({(*tile)[0].bytes, (*tile)[1].bytes});
    totals.untiled_peak = std::max(totals.untiled_peak, untiled_[group].costs[0].bytes);
    const double copying =
        halo == 0 ? 0 : 2 * NanosecondsToMove(2 * (tiling.slides() ? halo : tile_rows * row_bytes));
    for (const int variant : {0, 1}) {
      Cost& most = totals.most[variant];
      for (int each = group; each <= until; ++each) {
        most.bytes =
            std::max(most.bytes, totals.tiles[last - each][variant] += each >= from ? bytes : 0);
      }
      // The first and last tiles may be shorter, but have a full tile's overhead.
      const double overhead = std::max(
          (*tile)[variant].nanoseconds - untiled_[group].costs[0].nanoseconds * tile_rows / extent,
          0.0);
      most.nanoseconds += ((*tile)[variant].nanoseconds - overhead) * tiling.total / tile_rows +
                          tiles * (overhead + copying);
    }
    return true;
  }

  int64_t ExtraOperands(int group) const {
    const Values& inputs = schedule_.head(group).inputs;
    const auto given = std::ranges::count_if(inputs, [](ValueId input) { return bool{input}; });
    return std::max<int64_t>(given - kUsualOperands, 0);
  }

  bool IsMadeInPlace(int group) const {
    const ValueId result = schedule_.results(group)[0];
    const auto is_replaced = [&](ValueId input) {
      return input && plan_.placements[input].storage == plan_.placements[result].storage &&
             TypeOf(input) == TypeOf(result);
    };
    return std::ranges::any_of(schedule_.groups[group], [&](NodeId id) {
      return std::ranges::any_of(schedule_.graph.nodes[id].inputs, is_replaced);
    });
  }

  // Returns the bytes that the escaping values add to the arena. A value adds none if its storage
  // is a graph output, or is already live before the region and so can be overwritten tile by tile.
  int64_t EscapingBytes(const Values& escaping, int first) const {
    int64_t bytes = 0;
    for (auto value = escaping.begin(); value != escaping.end(); ++value) {
      const StorageId id = plan_.placements[*value].storage;
      const Storage& storage = plan_.storages[id];
      const bool shared = std::any_of(escaping.begin(), value, [&](ValueId other) {
        return plan_.placements[other].storage == id;
      });
      const bool free = storage.kind == StorageKind::kOutput ||
                        (storage.kind == StorageKind::kArena &&
                         assignment_.step_info[StepId(lifetimes_[id].begin)].group < first);
      if (shared || !free || TypeOf(*value).bytes() > storage.bytes)
        bytes += TypeOf(*value).bytes();
    }
    return bytes;
  }

  // Returns the time of one tile and the bytes of its workspaces and layout copies, or nothing if
  // the target has no kernel for it.
  const std::optional<Costs>& TileCosts(int group, int axis, int64_t rows) {
    const auto [place, fresh] = tile_costs_.try_emplace({group, axis, rows});
    if (!fresh) return place->second;
    const ValueId result = schedule_.results(group)[0];
    if (schedule_.IsView(group)) {
      const int64_t copied = untiled_[group].costs[0].nanoseconds > 0
                                 ? TypeOf(result).bytes() / TypeOf(result).shape[axis] * rows
                                 : 0;
      const Cost cost = {copied, copied > 0 ? NanosecondsToMove(2 * copied) : 0};
      return place->second = {cost, cost};
    }
    const Call call = TileCall(group, axis, rows);
    const SelectedKernelPtr fast = kernel_cache_.Choose(call).value_or(nullptr);
    if (!fast) return place->second;
    Cost copies;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const std::optional<Operand>& input = call.inputs[i];
      if (!input || input->constant ||
          SameStrides(input->shape(), input->strides, fast->call.inputs[i]->strides))
        continue;
      copies.bytes += input->type.bytes();
      copies.nanoseconds += NanosecondsToMove(2 * input->type.bytes());
    }
    const auto cost = [&](const SelectedKernel& kernel) {
      return Cost{copies.bytes + kernel.workspace_bytes(), copies.nanoseconds + kernel.nanoseconds};
    };
    return place->second = {cost(*fast), cost(*kernel_cache_.WithLessWorkspace(fast, 0))};
  }

  // Returns the call for an interior tile, which touches no padding.
  Call TileCall(int group, int axis, int64_t rows) {
    std::vector<const Node*> nodes;
    for (const NodeId id : schedule_.groups[group]) nodes.push_back(&schedule_.graph.nodes[id]);
    Values inputs;
    Call call = folding_.Describe(schedule_.graph, nodes, inputs);
    TakeStrides(plan_, inputs, call);
    for (size_t n = 0; n < nodes.size(); ++n) {
      const NodeId id = schedule_.groups[group][n];
      const Footprints& footprints = *footprint_cache_.Of(id, axis);
      const Span wanted = footprints[0].Of({0, rows});
      call.stages[n].attributes = footprint_cache_.Narrowed(id, axis, {{0, rows}, wanted, wanted});
      for (size_t i = 0; i < footprints.size(); ++i) {
        const Argument& argument = call.stages[n].arguments[i];
        if (argument.from != Argument::From::kInput || footprints[i].axis == Footprint::kWhole)
          continue;
        Resize(*call.inputs[argument.index], footprints[i].axis,
               footprints[i].Of({0, rows}).count());
      }
    }
    Resize(call.outputs[0], axis, rows);
    return call;
  }

  const Schedule& schedule_;
  const BufferAssignment& assignment_;
  const Plan& plan_ = assignment_.plan;
  const Folding& folding_;
  KernelCache& kernel_cache_;
  FootprintCache footprint_cache_;
  TilePropagation propagation_{footprint_cache_};
  const IdVector<StorageId, Lifetime> lifetimes_ = Lifetimes(plan_);
  const std::vector<UntiledGroup> untiled_ =
      MeasureUntiled(assignment_, lifetimes_, schedule_.size(), kernel_cache_);
  std::vector<bool> made_in_place_;
  int64_t peak_ = 0;
  absl::flat_hash_map<std::tuple<int, int, int64_t>, std::optional<Costs>> tile_costs_;
  std::vector<RegionOption> options_;
};

}  // namespace

std::vector<RegionOption> EnumerateRegionOptions(const Schedule& schedule,
                                                 const BufferAssignment& assignment,
                                                 const Folding& folding, KernelCache& kernel_cache,
                                                 bool tiles) {
  return Estimator(schedule, assignment, folding, kernel_cache).Run(tiles);
}

}  // namespace memfit
