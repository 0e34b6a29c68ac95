#include "memfit/planner/tile/costs.h"

#include <algorithm>
#include <array>
#include <set>

#include "memfit/base/bytes.h"
#include "memfit/planner/lifetimes.h"

namespace memfit {
namespace {

constexpr int kLongestStretch = 160, kShortestStretch = 6;
constexpr int kMostGroupsTaken = 60'000;  // For each size of tile.
constexpr int64_t kMostTiles = 256;
constexpr size_t kMostLeaving = 12;
// Each tile of a node has all of its operands, each with a slice. Those past the usual few, as of a
// wide Concat, count as groups, and the tiles of one group may have only so many.
constexpr int64_t kUsualOperands = 4, kMostExtraOperands = 4096;

struct Cost {
  int64_t bytes = 0;
  double nanoseconds = 0;
};

// With the fastest kernels, and with the leanest.
using Costs = std::array<Cost, 2>;

// What the sketch says of each group when it runs whole.
struct Whole {
  int64_t before = 0;  // Arena bytes that are live as it starts.
  Costs costs;         // The bytes are the load.
};

std::vector<Whole> ReadSketch(const Sketch& sketch, const IdVector<StorageId, Lifetime>& lifetimes,
                              int groups, Chooser& chooser) {
  const Plan& plan = sketch.plan;
  std::vector<Whole> wholes(groups + 1);
  for (const StorageId id : plan.storages.ids()) {
    if (plan.storages[id].kind != StorageKind::kArena || lifetimes[id].touches == 0) continue;
    wholes[sketch.notes[StepId(lifetimes[id].begin)].group + 1].before += plan.storages[id].bytes;
    wholes[sketch.notes[StepId(lifetimes[id].end - 1)].group + 1].before -= plan.storages[id].bytes;
  }
  for (int group = 1; group <= groups; ++group) wholes[group].before += wholes[group - 1].before;
  const LoadCurve load = ArenaLoad(plan);
  for (const StepId id : plan.steps.ids()) {
    const auto& [fast, group] = sketch.notes[id];
    const ChosenPtr kernels[] = {fast, chooser.Leaner(fast, 0)};
    for (const int lean : {0, 1}) {
      Cost& cost = wholes[group].costs[lean];
      cost.bytes = std::max(cost.bytes, load.At(id.index()) - fast->workspace_bytes() +
                                            kernels[lean]->workspace_bytes());
      cost.nanoseconds += kernels[lean]->nanoseconds;
    }
  }
  return wholes;
}

// The outermost, so that each tile is one range of bytes. Behind a batch of one, that may be
// channels or heads, and then the rows inside them are tried too.
Ints AxesToCut(const Shape& shape, const Strides& strides) {
  Ints axes;
  for (const int axis : OrderOf(shape, strides)) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  axes.resize(std::min<size_t>(axes.size(), axes.size() > 2 && axes[0] == 1 ? 2 : 1));
  return axes;
}

// Powers of two and their triples suit the kernels' blocks. Halves and thirds make few tiles.
std::set<int64_t> StepsFor(int64_t extent) {
  std::set<int64_t> steps = {CeilDiv(extent, 2)};
  for (int64_t power = 1; power < extent; power *= 2) {
    for (const int64_t step : {power, power >= 4 ? 3 * power : power}) {
      // Single rows can be cut again, so a large batch goes on being cut into them for longer.
      if (2 * step <= extent + 1 && step * kMostTiles * (step == 1 ? 4 : 1) >= extent)
        steps.insert(step);
    }
  }
  return steps;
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
  Estimator(const Draft& draft, const Sketch& sketch, const Folding& folding, Chooser& chooser)
      : draft_(draft), sketch_(sketch), folding_(folding), chooser_(chooser), cuts_(draft) {
    for (int group = 0; group < draft.size(); ++group) {
      made_in_place_.push_back(IsMadeInPlace(group));
      peak_ = std::max(peak_, wholes_[group].costs[0].bytes);
    }
  }

  std::vector<Way> Run(bool tiles) && {
    const int longest =
        !tiles ? 0 : std::min(kMostGroupsTaken / std::max(draft_.size(), 1), kLongestStretch);
    for (int last = 0; last < draft_.size(); ++last) {
      AddWays({{last, last}}, wholes_[last].costs);
      const bool only_views = draft_.IsView(last) && wholes_[last].costs[0].nanoseconds == 0;
      if (only_views || longest < kShortestStretch) continue;
      const ValueId result = draft_.results(last)[0];
      for (const int axis :
           AxesToCut(TypeOf(result).shape, plan_.placements[result].layout.strides)) {
        for (const int64_t step : StepsFor(TypeOf(result).shape[axis])) {
          chain_.Start(last, axis, step);
          AddStretches(longest);
        }
      }
    }
    return std::move(ways_);
  }

 private:
  // What the groups that a chain has taken in so far add up to.
  struct Tally {
    int64_t halos = 0, groups = 0;
    std::vector<std::array<int64_t, 2>> tiles;  // Live at each group, counted from the last.
    Costs most;                                 // The most of those, and the time.
    int64_t whole_peak = 0;
    Values leaving;
    absl::flat_hash_map<ValueId, int> viewed_until;  // The last group that reads a view of it.
  };

  const TensorType& TypeOf(ValueId value) const { return draft_.graph.values[value].type; }

  void AddWays(Way way, const Costs& costs) {
    for (const Cost& cost : std::span(costs).first(costs[1].bytes < costs[0].bytes ? 2 : 1)) {
      way.peak = cost.bytes;
      way.nanoseconds = cost.nanoseconds;
      ways_.push_back(way);
    }
  }

  void AddStretches(int longest) {
    Tally tally;
    tally.tiles.reserve(longest);
    while (std::ssize(tally.tiles) < longest && chain_.Grow() && Count(chain_, tally)) {
      // These only grow, and so no longer stretch would lower the peak either.
      if (tally.most[1].bytes + tally.halos >= peak_) break;
      const Stretch& stretch = chain_.stretch();
      if (draft_.IsView(stretch.first)) continue;
      const int64_t held =
          wholes_[stretch.first].before + LeavingBytes(tally.leaving, stretch.first) + tally.halos;
      Costs costs = tally.most;
      for (Cost& cost : costs) cost.bytes += held;
      if (costs[1].bytes < tally.whole_peak)
        AddWays({.stretch = stretch,
                 .groups = tally.groups,
                 .nests = stretch.step == 1 && tally.halos == 0},
                costs);
    }
  }

  // Adds the chain's first group.
  bool Count(const Chain& chain, Tally& tally) {
    const int group = chain.stretch().first, last = chain.stretch().last;
    const ValueId result = draft_.results(group)[0];
    const Flow& flow = chain.flow(result);
    const int64_t extent = TypeOf(result).shape[flow.axis],
                  row_bytes = TypeOf(result).bytes() / extent;
    const int64_t step = std::min(flow.step, flow.total), halo = flow.halo() * row_bytes;
    const int64_t first_rows = (flow.lead % step + step - 1) % step + 1;
    const int64_t tiles = 1 + CeilDiv(std::max<int64_t>(flow.total - first_rows, 0), step);
    const int64_t extra_operands = tiles * ExtraOperands(group);
    if (extra_operands > kMostExtraOperands) return false;
    const std::optional<Costs>& tile = TileCosts(group, flow.axis, step);
    if (flow.leaves) tally.leaving.push_back(result);
    if (!tile || tally.leaving.size() > kMostLeaving) return false;

    const auto viewed = tally.viewed_until.find(result);
    const int until = std::max(
        {flow.last_reader, viewed != tally.viewed_until.end() ? viewed->second : 0, group});
    const bool view = draft_.IsView(group);
    if (view) {
      int& base = tally.viewed_until[draft_.head(group).inputs[0]];
      base = std::max(base, until);
    }
    // A tile that is only a part of what leaves is made there, and one made in place is new from
    // the next group on.
    const int64_t bytes = halo > 0 ? step * row_bytes + (flow.slides() ? halo : step * row_bytes)
                          : view || flow.leaves ? 0
                                                : step * row_bytes;
    const int from = group + (halo == 0 && made_in_place_[group]);
    tally.groups += tiles + extra_operands;
    tally.halos += halo;
    tally.tiles.push_back({(*tile)[0].bytes, (*tile)[1].bytes});
    tally.whole_peak = std::max(tally.whole_peak, wholes_[group].costs[0].bytes);
    const double copying =
        halo == 0 ? 0 : 2 * NanosecondsToMove(2 * (flow.slides() ? halo : step * row_bytes));
    for (const int lean : {0, 1}) {
      Cost& most = tally.most[lean];
      for (int each = group; each <= until; ++each) {
        most.bytes =
            std::max(most.bytes, tally.tiles[last - each][lean] += each >= from ? bytes : 0);
      }
      // The tiles at the two ends are shorter, but have a whole one's overhead.
      const double overhead = std::max(
          (*tile)[lean].nanoseconds - wholes_[group].costs[0].nanoseconds * step / extent, 0.0);
      most.nanoseconds +=
          ((*tile)[lean].nanoseconds - overhead) * flow.total / step + tiles * (overhead + copying);
    }
    return true;
  }

  int64_t ExtraOperands(int group) const {
    const Values& inputs = draft_.head(group).inputs;
    const auto given = std::ranges::count_if(inputs, [](ValueId input) { return bool{input}; });
    return std::max<int64_t>(given - kUsualOperands, 0);
  }

  bool IsMadeInPlace(int group) const {
    const ValueId result = draft_.results(group)[0];
    const auto is_replaced = [&](ValueId input) {
      return input && plan_.placements[input].storage == plan_.placements[result].storage &&
             TypeOf(input) == TypeOf(result);
    };
    return std::ranges::any_of(draft_.groups[group], [&](NodeId id) {
      return std::ranges::any_of(draft_.graph.nodes[id].inputs, is_replaced);
    });
  }

  // A result whose storage is older than the stretch can again be laid over what was there.
  int64_t LeavingBytes(const Values& leaving, int first) const {
    int64_t bytes = 0;
    for (auto value = leaving.begin(); value != leaving.end(); ++value) {
      const StorageId id = plan_.placements[*value].storage;
      const Storage& storage = plan_.storages[id];
      const bool shared = std::any_of(leaving.begin(), value, [&](ValueId other) {
        return plan_.placements[other].storage == id;
      });
      const bool free = storage.kind == StorageKind::kOutput ||
                        (storage.kind == StorageKind::kArena &&
                         sketch_.notes[StepId(lifetimes_[id].begin)].group < first);
      if (shared || !free || TypeOf(*value).bytes() > storage.bytes)
        bytes += TypeOf(*value).bytes();
    }
    return bytes;
  }

  // The workspaces, the layout copies and the time of one tile.
  const std::optional<Costs>& TileCosts(int group, int axis, int64_t rows) {
    const auto [place, fresh] = tile_costs_.try_emplace({group, axis, rows});
    if (!fresh) return place->second;
    const ValueId result = draft_.results(group)[0];
    if (draft_.IsView(group)) {
      const int64_t copied = wholes_[group].costs[0].nanoseconds > 0
                                 ? TypeOf(result).bytes() / TypeOf(result).shape[axis] * rows
                                 : 0;
      const Cost cost = {copied, copied > 0 ? NanosecondsToMove(2 * copied) : 0};
      return place->second = {cost, cost};
    }
    const Call call = TileCall(group, axis, rows);
    const ChosenPtr fast = chooser_.Choose(call).value_or(nullptr);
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
    const auto cost = [&](const Chosen& chosen) {
      return Cost{copies.bytes + chosen.workspace_bytes(), copies.nanoseconds + chosen.nanoseconds};
    };
    return place->second = {cost(*fast), cost(*chooser_.Leaner(fast, 0))};
  }

  // The call for a tile that meets no edge.
  Call TileCall(int group, int axis, int64_t rows) {
    std::vector<const Node*> nodes;
    for (const NodeId id : draft_.groups[group]) nodes.push_back(&draft_.graph.nodes[id]);
    Values inputs;
    Call call = folding_.Describe(draft_.graph, nodes, inputs);
    TakeStrides(plan_, inputs, call);
    for (size_t n = 0; n < nodes.size(); ++n) {
      const NodeId id = draft_.groups[group][n];
      const Footprints& footprints = *cuts_.Of(id, axis);
      const Span wanted = footprints[0].Of({0, rows});
      call.stages[n].attributes = cuts_.Narrowed(id, axis, {{0, rows}, wanted, wanted});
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

  const Draft& draft_;
  const Sketch& sketch_;
  const Plan& plan_ = sketch_.plan;
  const Folding& folding_;
  Chooser& chooser_;
  Cuts cuts_;
  Chain chain_{cuts_};
  const IdVector<StorageId, Lifetime> lifetimes_ = Lifetimes(plan_);
  const std::vector<Whole> wholes_ = ReadSketch(sketch_, lifetimes_, draft_.size(), chooser_);
  std::vector<bool> made_in_place_;
  int64_t peak_ = 0;
  absl::flat_hash_map<std::tuple<int, int, int64_t>, std::optional<Costs>> tile_costs_;
  std::vector<Way> ways_;
};

}  // namespace

std::vector<Way> WaysToRun(const Draft& draft, const Sketch& sketch, const Folding& folding,
                           Chooser& chooser, bool tiles) {
  return Estimator(draft, sketch, folding, chooser).Run(tiles);
}

}  // namespace memfit
