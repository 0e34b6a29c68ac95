#include "memfit/planner/schedule/fuse.h"

#include <algorithm>

#include "memfit/graph/op.h"

namespace memfit {
namespace {

class Fuser {
 public:
  Fuser(const Graph& graph, const Folding& folding, const Target& target)
      : graph_(graph),
        folding_(folding),
        target_(target),
        readers_(ReaderCounts(graph)),
        made_in_(graph.values.size(), -1) {}

  std::vector<Group> Run() && {
    for (const NodeId id : graph_.nodes.ids()) {
      const Node& node = graph_.nodes[id];
      if (folding_.IsFolded(node)) continue;
      if (!node.op->elementwise || !TryFuse(id)) Put(groups_.size(), {id});
    }
    std::erase_if(groups_, [](const Group& group) { return group.empty(); });
    return std::move(groups_);
  }

 private:
  void Put(size_t slot, Group group) {
    for (const ValueId output : graph_.nodes[group.back()].outputs) made_in_[output] = slot;
    groups_.resize(std::max(groups_.size(), slot + 1));
    groups_[slot] = std::move(group);
  }

  // Fuses an element-wise node with its producers. Returns false if it needs a group of its own.
  bool TryFuse(NodeId id) {
    const std::vector<int> producers = FusibleProducers(graph_.nodes[id]);
    if (producers.empty()) return false;
    const int latest = producers[0];
    const bool ready = std::ranges::all_of(graph_.nodes[id].inputs, [&](ValueId input) {
      return !input || made_in_[input] <= latest;
    });
    if (!ready && !IsFreeToDelay(latest)) return false;
    const size_t slot = ready ? latest : groups_.size();

    std::vector<int> all = {latest};
    for (size_t i = 1; i < producers.size(); ++i) {
      const bool elementwise = graph_.nodes[groups_[producers[i]][0]].op->elementwise;
      if (elementwise &&
          (IsFreeToDelay(producers[i]) || (ready && Precedes(producers[i], all.back())))) {
        all.push_back(producers[i]);
      }
    }
    return Merge(all, id, slot) || (all.size() > 1 && Merge({latest}, id, slot));
  }

  // Returns the groups whose result is read only by `node`, and without broadcasting. The latest
  // comes first.
  std::vector<int> FusibleProducers(const Node& node) const {
    const Value& result = graph_.values[node.outputs[0]];
    std::vector<int> producers;
    for (const ValueId input : node.inputs) {
      if (!input || made_in_[input] < 0 || readers_[input] > node.inputs.size()) continue;
      const Node& producer = graph_.nodes[groups_[made_in_[input]].back()];
      const Value& value = graph_.values[input];
      if (readers_[input] == std::ranges::count(node.inputs, input) &&
          producer.outputs.size() == 1 && producer.op->view == nullptr &&
          value.type.shape == result.type.shape && value.space == result.space &&
          producer.stream == node.stream) {
        producers.push_back(made_in_[input]);
      }
    }
    std::ranges::sort(producers, std::greater());
    producers.erase(std::ranges::unique(producers).begin(), producers.end());
    return producers;
  }

  // Whether running a group later keeps no more bytes live: the results of other groups that it
  // reads are together no larger than its own.
  bool IsFreeToDelay(int slot) const {
    int64_t bytes = graph_.values[graph_.nodes[groups_[slot].back()].outputs[0]].type.bytes();
    for (const NodeId id : groups_[slot]) {
      for (const ValueId input : graph_.nodes[id].inputs) {
        if (input && made_in_[input] >= 0) bytes -= graph_.values[input].type.bytes();
      }
    }
    return bytes >= 0;
  }

  // Whether no group runs between the two.
  bool Precedes(int earlier, int later) const {
    return std::all_of(groups_.rend() - later, groups_.rend() - earlier - 1,
                       [](const Group& group) { return group.empty(); });
  }

  bool Merge(const std::vector<int>& slots, NodeId id, size_t into) {
    Group merged;
    for (const int slot : slots)
      merged.insert(merged.end(), groups_[slot].begin(), groups_[slot].end());
    merged.push_back(id);
    std::vector<const Node*> nodes;
    for (const NodeId member : merged) nodes.push_back(&graph_.nodes[member]);
    std::vector<ValueId> inputs;
    if (!target_.CanFuse(folding_.Describe(graph_, nodes, inputs))) return false;
    for (const int slot : slots) {
      made_in_[graph_.nodes[groups_[slot].back()].outputs[0]] = -1;
      groups_[slot].clear();
    }
    Put(into, std::move(merged));
    return true;
  }

  const Graph& graph_;
  const Folding& folding_;
  const Target& target_;
  const IdVector<ValueId, int> readers_;
  IdVector<ValueId, int> made_in_;  // The group that produces each value, or -1.
  std::vector<Group> groups_;       // A group that was fused into another is left empty.
};

}  // namespace

std::vector<Group> SingleNodes(const Graph& graph, const Folding& folding) {
  std::vector<Group> groups;
  for (const NodeId id : graph.nodes.ids()) {
    if (!folding.IsFolded(graph.nodes[id])) groups.push_back({id});
  }
  return groups;
}

std::vector<Group> Fuse(const Graph& graph, const Folding& folding, const Target& target) {
  return Fuser(graph, folding, target).Run();
}

}  // namespace memfit
