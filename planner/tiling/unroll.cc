#include "memfit/planner/tiling/unroll.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/log/check.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

class Unroller {
 public:
  Unroller(const Schedule& schedule, const Plan& placed)
      : old_(schedule), placed_(placed), footprint_cache_(schedule) {
    schedule_ = {schedule.graph, {}, schedule.tile_concats};
    nodes_ = std::exchange(schedule_.graph.nodes, {});
    IdVector<NodeId, bool> grouped(nodes_.size());
    for (const Group& group : schedule.groups) {
      for (const NodeId id : group) grouped[id] = true;
    }
    for (const NodeId id : nodes_.ids()) {
      if (!grouped[id]) schedule_.graph.nodes.Add(std::move(nodes_[id]));
    }
  }

  absl::StatusOr<Schedule> Run(std::span<const TiledRegion> regions) && {
    int next = 0;
    for (const TiledRegion& region : regions) {
      while (next < region.first) Keep(next++);
      AddIterations(region);
      next = region.last + 1;
    }
    while (next < old_.size()) Keep(next++);
    MEMFIT_RETURN_IF_ERROR(status_);
    return std::move(schedule_);
  }

 private:
  // Some consecutive rows of a tiled value, and the new value that holds them.
  struct Chunk {
    Span rows;
    ValueId value;
  };

  // The state of one value of the region being unrolled.
  struct TiledValue {
    ValueTiling tiling;
    std::vector<Chunk> held;  // The rows that are still to be read, in order.
    Values parts;             // If it escapes: the copies of its tiles, to be concatenated.
    bool named = false;       // Whether a tile has taken over its id.
  };

  void Keep(int group) {
    Group& kept = schedule_.groups.emplace_back();
    for (const NodeId id : old_.groups[group])
      kept.push_back(schedule_.graph.nodes.Add(std::move(nodes_[id])));
  }

  void AddIterations(const TiledRegion& region) {
    propagation_.Start(region.last, region.axis, region.tile_rows);
    tiled_values_.clear();
    std::multimap<int, ValueId> last_read_by;
    for (int group = region.last; group >= region.first; --group) {
      CHECK(propagation_.Grow());
      for (const NodeId id : old_.groups[group]) {
        const ValueId value = old_.graph.nodes[id].outputs[0];
        tiled_values_[value].tiling = propagation_.tiling(value);
        if (propagation_.tiling(value).slides())
          last_read_by.emplace(propagation_.tiling(value).last_reader, value);
      }
    }
    for (iteration_ = propagation_.iterations().begin; iteration_ < propagation_.iterations().end;
         ++iteration_) {
      iteration_start_ = schedule_.size();
      for (int group = region.first; group <= region.last; ++group) {
        AddTile(group);
        const auto [begin, end] = last_read_by.equal_range(group);
        for (auto each = begin; each != end; ++each) KeepHalo(each->second);
      }
    }
    for (auto& [value, tiled] : tiled_values_) {
      if (tiled.tiling.escapes) AddConcat(value, std::move(tiled.parts), value);
    }
  }

  void AddTile(int group) {
    const ValueId result = old_.results(group)[0];
    TiledValue& tiled = tiled_values_[result];
    const Span rows = tiled.tiling.MadeIn(iteration_);
    if (rows.count() == 0) return;
    const Span halo = {tiled.tiling.FirstReadIn(iteration_), rows.begin};
    Values window = tiled.tiling.slides() ? CopiesOf(result, halo) : Values();
    Group nodes;
    for (const NodeId id : old_.groups[group]) nodes.push_back(AddNode(id, rows));
    schedule_.groups.push_back(std::move(nodes));
    const ValueId tile = tiled.held.back().value;
    if (tiled.tiling.escapes) tiled.parts.push_back(Copy(tile));
    if (window.empty()) return;
    window.push_back(Copy(tile));
    tiled.held = {Gathered(result, {halo.begin, rows.end}, std::move(window))};
  }

  NodeId AddNode(NodeId id, Span rows) {
    Node node = old_.graph.nodes[id];
    const ValueId result = node.outputs[0];
    TiledValue& tiled = tiled_values_[result];
    const Footprints& footprints = *footprint_cache_.Of(id, tiled.tiling.axis);
    Tile tile{rows};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      ValueId& input = node.inputs[i];
      const int axis = footprints[i].axis;
      if (!input || axis == Footprint::kWhole) continue;
      const Span wanted = footprints[i].Of(rows);
      const Span given = {std::max<int64_t>(wanted.begin, 0),
                          std::min(wanted.end, old_.graph.values[input].type.shape[axis])};
      if (i == 0) tile = {rows, wanted, given};
      input = footprints[i].positions ? PositionsFrom(tile.given.begin, input, given)
                                      : RowsOf(input, axis, given);
    }
    node.attributes = footprint_cache_.Narrowed(id, tiled.tiling.axis, tile);
    // A value that never exists whole gives its id to its first tile.
    const bool takes_id = !tiled.tiling.escapes && !std::exchange(tiled.named, true);
    node.outputs[0] = AddValue(result, tiled.tiling.axis, rows, takes_id ? result : ValueId());
    std::erase_if(tiled.held, [&](const Chunk& chunk) {
      return chunk.rows.end <= tiled.tiling.FirstReadIn(iteration_);
    });
    tiled.held.push_back({rows, node.outputs[0]});
    return Add(std::move(node));
  }

  // Copies out the halo that the next iteration needs, so that the rest of the tile can be freed.
  // That is not worth doing after the value's last tile.
  void KeepHalo(ValueId value) {
    TiledValue& tiled = tiled_values_[value];
    const Span halo = {tiled.tiling.FirstReadIn(iteration_ + 1),
                       tiled.tiling.MadeIn(iteration_).end};
    if (halo.count() <= 0 || halo.end == tiled.tiling.total ||
        tiled.held.back().rows.begin >= halo.begin)
      return;
    tiled.held = {Gathered(value, halo, CopiesOf(value, halo))};
  }

  ValueId RowsOf(ValueId value, int axis, Span rows) {
    const auto tiled = tiled_values_.find(value);
    if (tiled == tiled_values_.end()) {
      // The slice of a value from outside the region is moved to the start of the iteration, so
      // that it does not separate the iteration's steps if they are tiled again.
      const ValueId slice =
          Slice(value, {{0, old_.graph.values[value].type.shape[axis]}, value}, axis, rows);
      if (slice != value)
        std::rotate(schedule_.groups.begin() + iteration_start_++, schedule_.groups.end() - 1,
                    schedule_.groups.end());
      return slice;
    }
    for (const Chunk& chunk : tiled->second.held) {
      if (chunk.rows.begin <= rows.begin && rows.end <= chunk.rows.end)
        return Slice(value, chunk, axis, rows);
    }
    return Gathered(value, rows, CopiesOf(value, rows)).value;
  }

  // Returns a new constant: the `rows` of a constant table of positions, less `origin`.
  ValueId PositionsFrom(int64_t origin, ValueId table, Span rows) {
    const absl::StatusOr<Literal> all = Lend(old_.graph.values[table].constant);
    status_.Update(all.status());
    if (!all.ok()) return table;
    const ValueId id = AddValue(table, 0, rows);
    Value& value = schedule_.graph.values[id];
    const auto* first = reinterpret_cast<const int64_t*>(all->data()) +
                        value.type.elements() / rows.count() * rows.begin;
    std::vector<int64_t> positions(first, first + value.type.elements());
    for (int64_t& position : positions) position -= origin;
    value.constant = MakeInts(value.type, positions);
    return id;
  }

  Values CopiesOf(ValueId value, Span rows) {
    const TiledValue& tiled = tiled_values_[value];
    Values copies;
    for (const Chunk& chunk : tiled.held) {
      const Span shared = {std::max(rows.begin, chunk.rows.begin),
                           std::min(rows.end, chunk.rows.end)};
      if (shared.count() > 0)
        copies.push_back(Copy(Slice(value, chunk, tiled.tiling.axis, shared)));
    }
    return copies;
  }

  ValueId Slice(ValueId value, const Chunk& chunk, int axis, Span rows) {
    if (rows == chunk.rows) return chunk.value;
    const Attributes range = {{"axes", Ints{axis}},
                              {"starts", Ints{rows.begin - chunk.rows.begin}},
                              {"ends", Ints{rows.end - chunk.rows.begin}}};
    return AddAlone({.op = &SliceOp(),
                     .attributes = range,
                     .inputs = {chunk.value},
                     .outputs = {AddValue(value, axis, rows)}});
  }

  ValueId Copy(ValueId tile) {
    Value copy = schedule_.graph.values[tile];
    copy.name += "/part";
    return AddAlone({.op = &CopyOp(),
                     .inputs = {tile},
                     .outputs = {schedule_.graph.values.Add(std::move(copy))}});
  }

  Chunk Gathered(ValueId value, Span rows, Values copies) {
    return {rows, AddConcat(value, std::move(copies),
                            AddValue(value, tiled_values_[value].tiling.axis, rows))};
  }

  ValueId AddConcat(ValueId value, Values copies, ValueId result) {
    schedule_.tile_concats[result] =
        OrderOf(old_.graph.values[value].type.shape, placed_.placements[value].layout.strides);
    return AddAlone({.op = &ConcatOp(),
                     .attributes = {{"axis", tiled_values_[value].tiling.axis}},
                     .inputs = std::move(copies),
                     .outputs = {result}});
  }

  ValueId AddValue(ValueId whole, int axis, Span rows, ValueId id = {}) {
    const Value& source = old_.graph.values[whole];
    Value value{.name = absl::StrCat(source.name, "[", rows.begin, ":", rows.end, "]"),
                .type = source.type,
                .space = source.space};
    value.type.shape[axis] = rows.count();
    if (!id) return schedule_.graph.values.Add(std::move(value));
    schedule_.graph.values[id] = std::move(value);
    return id;
  }

  ValueId AddAlone(Node node) {
    const ValueId result = node.outputs[0];
    schedule_.groups.push_back({Add(std::move(node))});
    return result;
  }

  NodeId Add(Node node) {
    const absl::StatusOr<Types> types = InferTypes(schedule_.graph, node);
    if (!types.ok() || (*types)[0] != schedule_.graph.values[node.outputs[0]].type) {
      status_.Update(absl::InternalError(absl::StrCat(
          "memfit cut ", Describe(schedule_.graph, node), " wrongly, which is a bug")));
    }
    return schedule_.graph.nodes.Add(std::move(node));
  }

  const Schedule& old_;
  const Plan& placed_;
  FootprintCache footprint_cache_;
  TilePropagation propagation_{footprint_cache_};
  Schedule schedule_;
  IdVector<NodeId, Node> nodes_;  // Copies of the old schedule's nodes, to be moved from.
  std::map<ValueId, TiledValue> tiled_values_;
  int64_t iteration_ = 0;
  int iteration_start_ = 0;  // Where the iteration's own groups start, after its slices.
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Schedule> Unroll(const Schedule& schedule, std::span<const TiledRegion> regions,
                                const Plan& placed) {
  return Unroller(schedule, placed).Run(regions);
}

}  // namespace memfit
