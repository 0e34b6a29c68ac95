#include "memfit/graph/specialize/extremes.h"

#include <algorithm>
#include <set>

#include "memfit/base/status.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

// Each condition doubles the number of extremes.
constexpr size_t kMaxConditions = 2;

// A value of more elements is data, rather than a shape or a count.
constexpr int64_t kMaxShapeElements = kMaxRank;

class Extremes {
 public:
  Extremes(const PartialGraph& partial, const DeferredGraph& deferred)
      : partial_(partial), derived_{.values = partial.graph.values} {
    for (const ValueInfo& info : partial.info) is_bounded_.Add(info.known || info.most.has_value());
    const auto is_bounded = [&](ValueId value) -> bool { return !value || is_bounded_[value]; };
    const auto is_count = [&](ValueId value) { return partial.info[value].most.has_value(); };
    for (const Node& node : partial.graph.nodes) {
      if (!node.op->IsFoldable() || !std::ranges::all_of(node.inputs, is_bounded) ||
          std::ranges::any_of(node.outputs, is_count)) {
        continue;
      }
      for (const ValueId output : node.outputs) is_bounded_[output] = true;
      derived_.nodes.Add(node);
    }
    for (const int slot : deferred.shape_input_slots) {
      const ValueId value = partial.graph.outputs[slot - partial.graph.inputs.size()].value;
      shape_inputs_.push_back(value);
      const TensorType& type = partial.graph.values[value].type;
      if (is_bounded_[value]) continue;
      (type.dtype == DType::kBool && type.elements() == 1 ? conditions_ : open_).insert(value);
    }
  }

  bool exist() const { return open_.empty() && conditions_.size() <= kMaxConditions; }
  unsigned outcomes() const { return 1u << conditions_.size(); }

  // Computes the shape inputs with every count at that many `halves` of its bound, and with the
  // conditions set to the bits of `outcome`.
  absl::StatusOr<std::vector<ConstantPtr>> At(int halves, unsigned outcome,
                                              const EvaluateNode& evaluate) {
    for (const ValueId id : partial_.info.ids()) {
      if (const std::optional<int64_t> most = partial_.info[id].most)
        Set(id, halves == 2 ? *most : *most / 2 * halves);
    }
    for (const ValueId condition : conditions_)
      Set(condition, std::exchange(outcome, outcome / 2) % 2);
    Evaluator evaluator(derived_, WithWorkLimit(evaluate));
    std::vector<ConstantPtr> constants;
    for (const ValueId value : shape_inputs_) {
      MEMFIT_ASSIGN_OR_RETURN(const Literal literal, evaluator.Get(value));
      constants.push_back(CopyToConstant(literal.type(), literal.bytes()));
    }
    return constants;
  }

  // Names the numbers that the unbounded shape inputs are computed from.
  std::vector<std::string> OpenCounts() const {
    std::set<ValueId> pending = open_;
    std::vector<std::string> names;
    while (!pending.empty()) {
      const ValueId value = pending.extract(std::prev(pending.end())).value();
      if (const std::optional<Values> sources = SmallSources(value)) {
        pending.insert(sources->begin(), sources->end());
      } else if (partial_.graph.values[value].type.elements() == 1) {
        names.push_back(partial_.graph.values[value].name);
      }
    }
    std::ranges::reverse(names);
    return names;
  }

 private:
  void Set(ValueId id, int64_t number) {
    Value& value = derived_.values[id];
    value.constant = MakeInts(value.type, {&number, 1});
  }

  // Returns the unbounded inputs of the node that makes `value`, unless one of them is data.
  std::optional<Values> SmallSources(ValueId value) const {
    const NodeId producer = partial_.info[value].producer;
    if (!producer || !partial_.graph.nodes[producer].op->IsFoldable()) return std::nullopt;
    const int64_t most =
        partial_.graph.values[value].type.elements() == 1 ? int64_t{1} : kMaxShapeElements;
    Values sources;
    for (const ValueId input : partial_.graph.nodes[producer].inputs) {
      if (!input || is_bounded_[input]) continue;
      if (partial_.graph.values[input].type.elements() > most) return std::nullopt;
      sources.push_back(input);
    }
    return sources;
  }

  const PartialGraph& partial_;
  IdVector<ValueId, bool> is_bounded_;
  Graph derived_;  // The nodes that depend only on constants and on counts that have a bound.
  Values shape_inputs_;
  std::set<ValueId> conditions_, open_;  // The shape inputs that those nodes do not give.
};

}  // namespace

void FindExtremes(const PartialGraph& partial, const EvaluateNode& evaluate,
                  DeferredGraph& deferred) {
  Extremes extremes(partial, deferred);
  deferred.unbounded = extremes.OpenCounts();
  if (!extremes.exist()) return;
  for (unsigned outcome = 0; outcome < extremes.outcomes(); ++outcome) {
    const auto largest = extremes.At(2, outcome, evaluate);
    if (!largest.ok()) return deferred.extremes.clear();
    const auto same = [](const ConstantPtr& a, const ConstantPtr& b) {
      return Lend(a)->bytes() == Lend(b)->bytes();
    };
    deferred.extremes.push_back({*largest, true});
    for (const int halves : {0, 1}) {
      const auto lesser = extremes.At(halves, outcome, evaluate);
      if (lesser.ok() && !std::ranges::equal(*lesser, *largest, same))
        deferred.extremes.push_back({*lesser, false});
    }
  }
}

}  // namespace memfit
