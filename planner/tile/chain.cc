#include "memfit/planner/tile/chain.h"

#include <utility>

#include "memfit/base/bytes.h"

namespace memfit {
namespace {

constexpr int64_t kMostRounds = 1024;

template <typename Hook>
auto WithCut(const Graph& graph, NodeId id, int axis, const Hook& hook) {
  const Node& node = graph.nodes[id];
  std::vector<const TensorType*> inputs;
  std::vector<const Constant*> constants;
  for (const ValueId input : node.inputs) {
    inputs.push_back(input ? &graph.values[input].type : nullptr);
    constants.push_back(input ? graph.values[input].constant.get() : nullptr);
  }
  return hook(Cut{node.attributes, inputs, constants, graph.values[node.outputs[0]].type, axis});
}

bool CanCut(const Draft& draft, const Node& node, int axis) {
  const Value& result = draft.graph.values[node.outputs[0]];
  const auto is_ordinary = [&](ValueId input) {
    return !input || (draft.graph.values[input].type.elements() > 0 &&
                      draft.graph.values[input].space == result.space);
  };
  return (node.op->elementwise || node.op->footprints != nullptr) && node.outputs.size() == 1 &&
         result.type.elements() > 0 && result.type.shape[axis] > 1 &&
         std::ranges::all_of(node.inputs, is_ordinary);
}

}  // namespace

Cuts::Cuts(const Draft& draft)
    : draft_(draft), readers_(ReaderCounts(draft.graph)), known_(draft.graph.nodes.size()) {
  // What puts earlier tiles together stays as it is.
  const IdVector<ValueId, NodeId> producers = Producers(draft.graph);
  for (const auto& [whole, order] : draft.assembled) {
    for (int axis = 0; axis < order.size(); ++axis) {
      At(producers[whole], axis).asked = true;
      for (const ValueId part : draft.graph.nodes[producers[whole]].inputs)
        At(producers[part], axis).asked = true;
    }
  }
}

Cuts::Known& Cuts::At(NodeId node, int axis) {
  if (known_[node].empty())
    known_[node].resize(draft_.graph.values[draft_.graph.nodes[node].outputs[0]].type.rank());
  return known_[node][axis];
}

const std::optional<Footprints>& Cuts::Of(NodeId id, int axis) {
  Known& known = At(id, axis);
  const Node& node = draft_.graph.nodes[id];
  if (!std::exchange(known.asked, true) && CanCut(draft_, node, axis)) {
    Footprints footprints = WithCut(
        draft_.graph, id, axis, node.op->elementwise ? BroadcastFootprints : node.op->footprints);
    if (!footprints.empty()) known.footprints = std::move(footprints);
  }
  return known.footprints;
}

Attributes Cuts::Narrowed(NodeId id, int axis, const Tile& tile) const {
  const Node& node = draft_.graph.nodes[id];
  Attributes attributes = node.attributes;
  if (node.op->narrow != nullptr) {
    WithCut(draft_.graph, id, axis,
            [&](const Cut& cut) { node.op->narrow(cut, tile, attributes); });
  }
  return attributes;
}

void Chain::Start(int last, int axis, int64_t step) {
  stretch_ = {last + 1, last, axis, step};
  rounds_ = {1, 1};
  for (const ValueId value : met_) flows_[value] = {};
  met_.clear();
}

bool Chain::Grow() {
  if (stretch_.first == 0) return false;
  const int group = --stretch_.first;
  return std::ranges::all_of(cuts_.draft().groups[group] | std::views::reverse,
                             [&](NodeId id) { return Take(id, group); });
}

bool Chain::Take(NodeId id, int group) {
  const Graph& graph = cuts_.draft().graph;
  const Node& node = graph.nodes[id];
  const TensorType& type = graph.values[node.outputs[0]].type;
  Flow flow = flows_[node.outputs[0]];
  if (flow.reads == 0 ? !Pace(type, flow) : flow.axis == Footprint::kWhole) return false;
  const std::optional<Footprints>& footprints = cuts_.Of(id, flow.axis);
  if (!footprints) return false;
  flow.leaves = flow.reads < cuts_.readers(node.outputs[0]) || flow.reads == 0;
  const int64_t extent = type.shape[flow.axis];
  flow.total = flow.leaves ? extent : std::min(flow.total, extent);
  // An op that makes its rows in runs, such as a Reshape, works ahead to the end of one.
  if (const Footprint& first = (*footprints)[0]; !first.crops) {
    const Footprint run_of{.divisor = first.divisor};
    flow.lead = run_of.Of({0, flow.lead}).end * first.divisor;
    flow.total = run_of.Of({0, flow.total}).end * first.divisor;
  }
  flows_[node.outputs[0]] = flow;
  met_.push_back(node.outputs[0]);
  const Footprint round_of{.low = -flow.lead, .high = -flow.lead, .divisor = flow.step};
  const Span rounds = round_of.Of({0, flow.total});
  rounds_ = {std::min(rounds_.begin, rounds.begin + 1), std::max(rounds_.end, rounds.end + 1)};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && !Demand(node.inputs[i], (*footprints)[i], flow, group)) return false;
  }
  return rounds_.count() <= kMostRounds;
}

// A result that nothing in the chain reads keeps pace with the last one, along the axis that most
// resembles that one's.
bool Chain::Pace(const TensorType& type, Flow& flow) const {
  const Draft& draft = cuts_.draft();
  const Shape& last = draft.graph.values[draft.results(stretch_.last)[0]].type.shape;
  const int64_t extent = last[stretch_.axis];
  flow.axis = stretch_.axis;
  if (flow.axis >= type.rank() || type.shape[flow.axis] != extent) {
    const int alike = std::ranges::find(type.shape, extent) - type.shape.begin();
    if (alike < type.rank()) {
      flow.axis = alike;
    } else if (type.shape.size() != last.size()) {
      return false;
    }
  }
  flow.step = CeilDiv(CheckedMul(stretch_.step, type.shape[flow.axis]).value_or(0), extent);
  return flow.step > 0;
}

bool Chain::Demand(ValueId input, const Footprint& footprint, const Flow& result, int group) {
  Flow& flow = flows_[input];
  const bool first = flow.reads++ == 0;
  if (first) met_.push_back(input);
  flow.last_reader = std::max(flow.last_reader, group);
  if (footprint.axis == Footprint::kWhole) {
    flow.axis = Footprint::kWhole;
    return true;
  }
  const int64_t advance = CheckedMul(result.step, footprint.stride).value_or(INT64_MAX);
  if (advance > kMaxTensorBytes || advance % footprint.divisor != 0) return false;
  const int64_t step = advance / footprint.divisor;
  const Span read = footprint.Of({result.lead - result.step, result.lead});
  // Readers that disagree need it whole, so the chain cannot take in what makes it.
  flow.axis = first || (flow.axis == footprint.axis && flow.step == step) ? footprint.axis
                                                                          : Footprint::kWhole;
  flow.step = step;
  flow.lead = first ? read.end : std::max(flow.lead, read.end);
  flow.trail = first ? read.begin + step : std::min(flow.trail, read.begin + step);
  flow.total = std::max(flow.total, footprint.Of({0, result.total}).end);
  return true;
}

}  // namespace memfit
