#include "memfit/planner/schedule/fuse.h"

#include <algorithm>
#include <utility>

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
        made_in_(graph.values.size(), -1),
        waiting_(graph.values.size()) {}

  std::vector<Group> Run() && {
    for (const NodeId id : graph_.nodes.ids()) {
      const Node& node = graph_.nodes[id];
      if (folding_.IsFolded(node)) continue;
      if (node.op->dequantizes && readers_[node.outputs[0]] == 1 && node.op->elementwise) {
        Release(node.inputs);
        waiting_[node.outputs[0]] = id;
      } else if (!node.op->elementwise || !TryFuse(id)) {
        Release(node.inputs);
        Put(groups_.size(), {id});
      }
    }
    for (const Output& output : graph_.outputs) Release({output.value});
    std::erase_if(groups_, [](const Group& group) { return group.empty(); });
    return std::move(groups_);
  }

 private:
  void Put(size_t slot, Group group) {
    for (const ValueId output : graph_.nodes[group.back()].outputs) made_in_[output] = slot;
    groups_.resize(std::max(groups_.size(), slot + 1));
    groups_[slot] = std::move(group);
  }

  // Gives a group of its own to each waiting node that makes one of `values`.
  void Release(const Values& values) {
    for (const ValueId value : values) {
      if (value && waiting_[value]) Put(groups_.size(), {std::exchange(waiting_[value], {})});
    }
  }

  bool CanShareKernel(const Node& producer, const Node& reader) const {
    const Value &value = graph_.values[producer.outputs[0]],
                &result = graph_.values[reader.outputs[0]];
    return producer.outputs.size() == 1 && producer.op->view == nullptr &&
           value.type.shape == result.type.shape && value.space == result.space &&
           producer.stream == reader.stream;
  }

  // Fuses an element-wise node with its producers, and with the waiting nodes that it reads.
  // Returns false if it needs a group of its own.
  bool TryFuse(NodeId id) {
    const Node& node = graph_.nodes[id];
    Group tail;
    for (const ValueId input : node.inputs) {
      if (!input || !waiting_[input]) continue;
      if (CanShareKernel(graph_.nodes[waiting_[input]], node)) {
        tail.push_back(waiting_[input]);
      } else {
        Release({input});
      }
    }
    tail.push_back(id);
    if (!JoinProducers(tail) && (tail.size() == 1 || !Merge({}, tail, groups_.size())))
      return false;
    for (const NodeId member : tail) waiting_[graph_.nodes[member].outputs[0]] = {};
    return true;
  }

  bool JoinProducers(const Group& tail) {
    const std::vector<int> producers = FusibleProducers(tail);
    if (producers.empty()) return false;
    const int latest = producers[0];
    const bool ready = std::ranges::all_of(tail, [&](NodeId id) {
      return std::ranges::all_of(graph_.nodes[id].inputs, [&](ValueId input) {
        return !input || made_in_[input] <= latest;
      });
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
    return Merge(all, tail, slot) || (all.size() > 1 && Merge({latest}, tail, slot));
  }

  // Returns the groups whose result is read only by one node of `tail`, and without broadcasting.
  // The latest comes first.
  std::vector<int> FusibleProducers(const Group& tail) const {
    std::vector<int> producers;
    for (const NodeId id : tail) {
      const Node& node = graph_.nodes[id];
      for (const ValueId input : node.inputs) {
        if (!input || made_in_[input] < 0 || readers_[input] > node.inputs.size()) continue;
        if (readers_[input] == std::ranges::count(node.inputs, input) &&
            CanShareKernel(graph_.nodes[groups_[made_in_[input]].back()], node)) {
          producers.push_back(made_in_[input]);
        }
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

  bool Merge(const std::vector<int>& slots, const Group& tail, size_t into) {
    Group merged;
    for (const int slot : slots)
      merged.insert(merged.end(), groups_[slot].begin(), groups_[slot].end());
    merged.insert(merged.end(), tail.begin(), tail.end());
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
  // For each value, its producer if that is a dequantisation which waits for its reader.
  IdVector<ValueId, NodeId> waiting_;
  std::vector<Group> groups_;  // A group that was fused into another is left empty.
};

}  // namespace

void CloneDequantizations(Graph& graph) {
  IdVector<ValueId, bool> known(graph.values.size());
  IdVector<ValueId, int> readers(graph.values.size());
  for (const ValueId id : graph.values.ids()) known[id] = graph.values[id].constant != nullptr;
  IdVector<ValueId, NodeId> dequantized_by(graph.values.size());
  for (Node& node : std::exchange(graph.nodes, {})) {
    const Values inputs = node.inputs;
    const bool is_known = node.op->IsFoldable() && std::ranges::all_of(inputs, [&](ValueId input) {
                            return !input || known[input];
                          });
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || !dequantized_by[inputs[i]] || readers[inputs[i]]++ == 0) continue;
      Node clone = graph.nodes[dequantized_by[inputs[i]]];
      node.inputs[i] = clone.outputs[0] = graph.values.Add(Value(graph.values[inputs[i]]));
      graph.nodes.Add(std::move(clone));
    }
    for (const ValueId output : node.outputs) known[output] = is_known;
    if (node.op->dequantizes && node.op->elementwise && !is_known)
      dequantized_by[node.outputs[0]] = NodeId(graph.nodes.size());
    graph.nodes.Add(std::move(node));
  }
}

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
