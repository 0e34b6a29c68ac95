#include "memfit/planner/tile/unroll.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/log/check.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

class Unroller {
 public:
  Unroller(const Draft& draft, const Plan& placed) : old_(draft), placed_(placed), cuts_(draft) {
    draft_ = {draft.graph, {}, draft.assembled};
    nodes_ = std::exchange(draft_.graph.nodes, {});
    IdVector<NodeId, bool> grouped(nodes_.size());
    for (const Group& group : draft.groups) {
      for (const NodeId id : group) grouped[id] = true;
    }
    for (const NodeId id : nodes_.ids()) {
      if (!grouped[id]) draft_.graph.nodes.Add(std::move(nodes_[id]));
    }
  }

  absl::StatusOr<Draft> Run(std::span<const Stretch> stretches) && {
    int next = 0;
    for (const Stretch& stretch : stretches) {
      while (next < stretch.first) Keep(next++);
      AddRounds(stretch);
      next = stretch.last + 1;
    }
    while (next < old_.size()) Keep(next++);
    MEMFIT_RETURN_IF_ERROR(status_);
    return std::move(draft_);
  }

 private:
  struct Chunk {
    Span rows;
    ValueId value;
  };

  // A value of the stretch at hand.
  struct Stream {
    Flow flow;
    std::vector<Chunk> held;  // The rows that are still to be read, in order.
    Values parts;             // If it leaves: the copies that make it whole.
    bool named = false;       // Whether a tile has taken over its id.
  };

  void Keep(int group) {
    Group& kept = draft_.groups.emplace_back();
    for (const NodeId id : old_.groups[group])
      kept.push_back(draft_.graph.nodes.Add(std::move(nodes_[id])));
  }

  void AddRounds(const Stretch& stretch) {
    chain_.Start(stretch.last, stretch.axis, stretch.step);
    streams_.clear();
    std::multimap<int, ValueId> last_read_by;
    for (int group = stretch.last; group >= stretch.first; --group) {
      CHECK(chain_.Grow());
      for (const NodeId id : old_.groups[group]) {
        const ValueId value = old_.graph.nodes[id].outputs[0];
        streams_[value].flow = chain_.flow(value);
        if (chain_.flow(value).slides())
          last_read_by.emplace(chain_.flow(value).last_reader, value);
      }
    }
    for (round_ = chain_.rounds().begin; round_ < chain_.rounds().end; ++round_) {
      round_start_ = draft_.size();
      for (int group = stretch.first; group <= stretch.last; ++group) {
        AddTile(group);
        const auto [begin, end] = last_read_by.equal_range(group);
        for (auto each = begin; each != end; ++each) KeepHalo(each->second);
      }
    }
    for (auto& [value, stream] : streams_) {
      if (stream.flow.leaves) Join(value, std::move(stream.parts), value);
    }
  }

  void AddTile(int group) {
    const ValueId result = old_.results(group)[0];
    Stream& stream = streams_[result];
    const Span rows = stream.flow.MadeIn(round_);
    if (rows.count() == 0) return;
    const Span halo = {stream.flow.FirstReadIn(round_), rows.begin};
    Values window = stream.flow.slides() ? CopiesOf(result, halo) : Values();
    Group nodes;
    for (const NodeId id : old_.groups[group]) nodes.push_back(AddNode(id, rows));
    draft_.groups.push_back(std::move(nodes));
    const ValueId tile = stream.held.back().value;
    if (stream.flow.leaves) stream.parts.push_back(Copy(tile));
    if (window.empty()) return;
    window.push_back(Copy(tile));
    stream.held = {Gathered(result, {halo.begin, rows.end}, std::move(window))};
  }

  NodeId AddNode(NodeId id, Span rows) {
    Node node = old_.graph.nodes[id];
    const ValueId result = node.outputs[0];
    Stream& stream = streams_[result];
    const Footprints& footprints = *cuts_.Of(id, stream.flow.axis);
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
    node.attributes = cuts_.Narrowed(id, stream.flow.axis, tile);
    // A value that never exists whole gives its id to its first tile.
    const bool takes_id = !stream.flow.leaves && !std::exchange(stream.named, true);
    node.outputs[0] = AddValue(result, stream.flow.axis, rows, takes_id ? result : ValueId());
    std::erase_if(stream.held, [&](const Chunk& chunk) {
      return chunk.rows.end <= stream.flow.FirstReadIn(round_);
    });
    stream.held.push_back({rows, node.outputs[0]});
    return Add(std::move(node));
  }

  // Frees the rest of the window. After the last tile there is nothing to make room for.
  void KeepHalo(ValueId value) {
    Stream& stream = streams_[value];
    const Span halo = {stream.flow.FirstReadIn(round_ + 1), stream.flow.MadeIn(round_).end};
    if (halo.count() <= 0 || halo.end == stream.flow.total ||
        stream.held.back().rows.begin >= halo.begin)
      return;
    stream.held = {Gathered(value, halo, CopiesOf(value, halo))};
  }

  ValueId RowsOf(ValueId value, int axis, Span rows) {
    const auto stream = streams_.find(value);
    if (stream == streams_.end()) {
      // It goes before the round's steps, where it does not come between them if they are cut
      // again.
      const ValueId slice =
          Slice(value, {{0, old_.graph.values[value].type.shape[axis]}, value}, axis, rows);
      if (slice != value)
        std::rotate(draft_.groups.begin() + round_start_++, draft_.groups.end() - 1,
                    draft_.groups.end());
      return slice;
    }
    for (const Chunk& chunk : stream->second.held) {
      if (chunk.rows.begin <= rows.begin && rows.end <= chunk.rows.end)
        return Slice(value, chunk, axis, rows);
    }
    return Gathered(value, rows, CopiesOf(value, rows)).value;
  }

  // Some rows of a constant table of positions, counted from `origin`.
  ValueId PositionsFrom(int64_t origin, ValueId table, Span rows) {
    const absl::StatusOr<Literal> all = Lend(old_.graph.values[table].constant);
    status_.Update(all.status());
    if (!all.ok()) return table;
    const ValueId id = AddValue(table, 0, rows);
    Value& value = draft_.graph.values[id];
    const auto* first = reinterpret_cast<const int64_t*>(all->data()) +
                        value.type.elements() / rows.count() * rows.begin;
    std::vector<int64_t> positions(first, first + value.type.elements());
    for (int64_t& position : positions) position -= origin;
    value.constant = MakeInts(value.type, positions);
    return id;
  }

  Values CopiesOf(ValueId value, Span rows) {
    const Stream& stream = streams_[value];
    Values copies;
    for (const Chunk& chunk : stream.held) {
      const Span shared = {std::max(rows.begin, chunk.rows.begin),
                           std::min(rows.end, chunk.rows.end)};
      if (shared.count() > 0) copies.push_back(Copy(Slice(value, chunk, stream.flow.axis, shared)));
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
    Value copy = draft_.graph.values[tile];
    copy.name += "/part";
    return AddAlone(
        {.op = &CopyOp(), .inputs = {tile}, .outputs = {draft_.graph.values.Add(std::move(copy))}});
  }

  Chunk Gathered(ValueId value, Span rows, Values copies) {
    return {rows, Join(value, std::move(copies), AddValue(value, streams_[value].flow.axis, rows))};
  }

  ValueId Join(ValueId value, Values copies, ValueId result) {
    draft_.assembled[result] =
        OrderOf(old_.graph.values[value].type.shape, placed_.placements[value].layout.strides);
    return AddAlone({.op = &JoinOp(),
                     .attributes = {{"axis", streams_[value].flow.axis}},
                     .inputs = std::move(copies),
                     .outputs = {result}});
  }

  ValueId AddValue(ValueId whole, int axis, Span rows, ValueId id = {}) {
    const Value& source = old_.graph.values[whole];
    Value value{.name = absl::StrCat(source.name, "[", rows.begin, ":", rows.end, "]"),
                .type = source.type,
                .space = source.space};
    value.type.shape[axis] = rows.count();
    if (!id) return draft_.graph.values.Add(std::move(value));
    draft_.graph.values[id] = std::move(value);
    return id;
  }

  ValueId AddAlone(Node node) {
    const ValueId result = node.outputs[0];
    draft_.groups.push_back({Add(std::move(node))});
    return result;
  }

  NodeId Add(Node node) {
    const absl::StatusOr<Types> types = InferTypes(draft_.graph, node);
    if (!types.ok() || (*types)[0] != draft_.graph.values[node.outputs[0]].type) {
      status_.Update(absl::InternalError(
          absl::StrCat("memfit cut ", Describe(draft_.graph, node), " wrongly, which is a bug")));
    }
    return draft_.graph.nodes.Add(std::move(node));
  }

  const Draft& old_;
  const Plan& placed_;
  Cuts cuts_;
  Chain chain_{cuts_};
  Draft draft_;
  IdVector<NodeId, Node> nodes_;  // Copies of the old ones, to be moved from.
  std::map<ValueId, Stream> streams_;
  int64_t round_ = 0;
  int round_start_ = 0;  // Its first group.
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Draft> Unroll(const Draft& draft, std::span<const Stretch> stretches,
                             const Plan& placed) {
  return Unroller(draft, placed).Run(stretches);
}

}  // namespace memfit
