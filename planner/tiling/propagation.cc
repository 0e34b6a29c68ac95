#include "memfit/planner/tiling/propagation.h"

#include <utility>

#include "memfit/base/bytes.h"

namespace memfit {
namespace {

constexpr int64_t kMaxIterations = 1024;

template <typename Hook>
auto CallWithCut(const Graph& graph, NodeId id, int axis, const Hook& hook) {
  const Node& node = graph.nodes[id];
  std::vector<const TensorType*> inputs;
  std::vector<const Constant*> constants;
  for (const ValueId input : node.inputs) {
    inputs.push_back(input ? &graph.values[input].type : nullptr);
    constants.push_back(input ? graph.values[input].constant.get() : nullptr);
  }
  return hook(Cut{node.attributes, inputs, constants, graph.values[node.outputs[0]].type, axis});
}

bool CanCut(const Schedule& schedule, const Node& node, int axis) {
  const Value& result = schedule.graph.values[node.outputs[0]];
  const auto is_ordinary = [&](ValueId input) {
    return !input || (schedule.graph.values[input].type.elements() > 0 &&
                      schedule.graph.values[input].space == result.space);
  };
  return (node.op->elementwise || node.op->footprints != nullptr) && node.outputs.size() == 1 &&
         result.type.elements() > 0 && result.type.shape[axis] > 1 &&
         std::ranges::all_of(node.inputs, is_ordinary);
}

}  // namespace

FootprintCache::FootprintCache(const Schedule& schedule)
    : schedule_(schedule),
      readers_(ReaderCounts(schedule.graph)),
      entries_(schedule.graph.nodes.size()) {
  // The Concats and copies that assemble an earlier tiling's results are marked as not tileable.
  const IdVector<ValueId, NodeId> producers = Producers(schedule.graph);
  for (const auto& [whole, order] : schedule.tile_concats) {
    for (int axis = 0; axis < order.size(); ++axis) {
      At(producers[whole], axis).asked = true;
      for (const ValueId part : schedule.graph.nodes[producers[whole]].inputs)
        At(producers[part], axis).asked = true;
    }
  }
}

FootprintCache::Entry& FootprintCache::At(NodeId node, int axis) {
  if (entries_[node].empty())
    entries_[node].resize(
        schedule_.graph.values[schedule_.graph.nodes[node].outputs[0]].type.rank());
  return entries_[node][axis];
}

const std::optional<Footprints>& FootprintCache::Of(NodeId id, int axis) {
  Entry& entry = At(id, axis);
  const Node& node = schedule_.graph.nodes[id];
  if (!std::exchange(entry.asked, true) && CanCut(schedule_, node, axis)) {
    Footprints footprints =
        CallWithCut(schedule_.graph, id, axis,
                    node.op->elementwise ? BroadcastFootprints : node.op->footprints);
    if (!footprints.empty()) entry.footprints = std::move(footprints);
  }
  return entry.footprints;
}

Attributes FootprintCache::Narrowed(NodeId id, int axis, const Tile& tile) const {
  const Node& node = schedule_.graph.nodes[id];
  Attributes attributes = node.attributes;
  if (node.op->narrow != nullptr) {
    CallWithCut(schedule_.graph, id, axis,
                [&](const Cut& cut) { node.op->narrow(cut, tile, attributes); });
  }
  return attributes;
}

void TilePropagation::Start(int last, int axis, int64_t tile_rows) {
  region_ = {last + 1, last, axis, tile_rows};
  iterations_ = {1, 1};
  for (const ValueId value : visited_) tilings_[value] = {};
  visited_.clear();
}

bool TilePropagation::Grow() {
  if (region_.first == 0) return false;
  const int group = --region_.first;
  return std::ranges::all_of(footprint_cache_.schedule().groups[group] | std::views::reverse,
                             [&](NodeId id) { return AddNode(id, group); });
}

bool TilePropagation::AddNode(NodeId id, int group) {
  const Graph& graph = footprint_cache_.schedule().graph;
  const Node& node = graph.nodes[id];
  const TensorType& type = graph.values[node.outputs[0]].type;
  ValueTiling tiling = tilings_[node.outputs[0]];
  if (tiling.reads == 0 ? !MatchLastResult(type, tiling) : tiling.axis == Footprint::kWhole)
    return false;
  const std::optional<Footprints>& footprints = footprint_cache_.Of(id, tiling.axis);
  if (!footprints) return false;
  tiling.escapes = tiling.reads < footprint_cache_.readers(node.outputs[0]) || tiling.reads == 0;
  const int64_t extent = type.shape[tiling.axis];
  tiling.total = tiling.escapes ? extent : std::min(tiling.total, extent);
  // Some ops, such as a Reshape, can only produce rows in multiples of `divisor`, so they compute
  // ahead to the next multiple.
  if (const Footprint& first = (*footprints)[0]; !first.crops) {
    const Footprint run_of{.divisor = first.divisor};
    tiling.lead = run_of.Of({0, tiling.lead}).end * first.divisor;
    tiling.total = run_of.Of({0, tiling.total}).end * first.divisor;
  }
  tilings_[node.outputs[0]] = tiling;
  visited_.push_back(node.outputs[0]);
  const Footprint iteration_of{
      .low = -tiling.lead, .high = -tiling.lead, .divisor = tiling.tile_rows};
  const Span iterations = iteration_of.Of({0, tiling.total});
  iterations_ = {std::min(iterations_.begin, iterations.begin + 1),
                 std::max(iterations_.end, iterations.end + 1)};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && !PropagateToInput(node.inputs[i], (*footprints)[i], tiling, group))
      return false;
  }
  return iterations_.count() <= kMaxIterations;
}

// Chooses the tiling of a result that nothing in the region reads. It advances in proportion to the
// last group's result, along the axis that most resembles that result's tiled axis.
bool TilePropagation::MatchLastResult(const TensorType& type, ValueTiling& tiling) const {
  const Schedule& schedule = footprint_cache_.schedule();
  const Shape& last = schedule.graph.values[schedule.results(region_.last)[0]].type.shape;
  const int64_t extent = last[region_.axis];
  tiling.axis = region_.axis;
  if (tiling.axis >= type.rank() || type.shape[tiling.axis] != extent) {
    const int alike = std::ranges::find(type.shape, extent) - type.shape.begin();
    if (alike < type.rank()) {
      tiling.axis = alike;
    } else if (type.shape.size() != last.size()) {
      return false;
    }
  }
  tiling.tile_rows =
      CeilDiv(CheckedMul(region_.tile_rows, type.shape[tiling.axis]).value_or(0), extent);
  return tiling.tile_rows > 0;
}

// Extends the tiling of `input` to cover the rows that a reader tiled as `result` needs.
bool TilePropagation::PropagateToInput(ValueId input, const Footprint& footprint,
                                       const ValueTiling& result, int group) {
  ValueTiling& tiling = tilings_[input];
  const bool first = tiling.reads++ == 0;
  if (first) visited_.push_back(input);
  tiling.last_reader = std::max(tiling.last_reader, group);
  if (footprint.axis == Footprint::kWhole) {
    tiling.axis = Footprint::kWhole;
    return true;
  }
  const int64_t advance = CheckedMul(result.tile_rows, footprint.stride).value_or(INT64_MAX);
  if (advance > kMaxTensorBytes || advance % footprint.divisor != 0) return false;
  const int64_t tile_rows = advance / footprint.divisor;
  const Span read = footprint.Of({result.lead - result.tile_rows, result.lead});
  // If its readers disagree on the axis or the tile size, the input is needed whole, and the region
  // cannot grow to include its producer.
  tiling.axis = first || (tiling.axis == footprint.axis && tiling.tile_rows == tile_rows)
                    ? footprint.axis
                    : Footprint::kWhole;
  tiling.tile_rows = tile_rows;
  tiling.lead = first ? read.end : std::max(tiling.lead, read.end);
  tiling.trail = first ? read.begin + tile_rows : std::min(tiling.trail, read.begin + tile_rows);
  tiling.total = std::max(tiling.total, footprint.Of({0, result.total}).end);
  return true;
}

}  // namespace memfit
