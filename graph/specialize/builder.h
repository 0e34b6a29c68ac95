// The interface through which an op's `expand`, `recognize` and `add_defaults` hooks add nodes to
// the graph that is being bound, and look at the nodes that are already in it.
#ifndef MEMFIT_GRAPH_SPECIALIZE_BUILDER_H_
#define MEMFIT_GRAPH_SPECIALIZE_BUILDER_H_

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/partial_graph.h"

namespace memfit {

class NodeBinder;
class ValueReader;

// Every value gets its type as it is added. Errors are sticky: after one, the functions that add
// nodes return invalid ids, and the caller of the hook reports the error. So a hook has to check
// status() only before it relies on the type of a value that it has emitted.
class Builder {
 public:
  using InlineGraph = std::function<absl::StatusOr<Values>(const Graph&, std::span<const ValueId>)>;

  // Only Specialize makes a Builder. The references must outlive it.
  Builder(PartialGraph& partial, ValueReader& reader, NodeBinder& binder, InlineGraph inline_graph)
      : partial_(partial),
        reader_(reader),
        binder_(binder),
        inline_graph_(std::move(inline_graph)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const absl::Status& status() const { return partial_.current.status; }

  // Adds a node of the op named `op`, and returns its output or outputs.
  ValueId Emit(std::string_view op, Values inputs, Attributes attributes = {});
  Values EmitMany(std::string_view op, Values inputs, Attributes attributes, int outputs);

  // Adds `node`, a changed copy of an earlier node of one output, under that node's name.
  ValueId Reissue(Node node);

  // Adds the nodes of the valid graph `body`, reading `inputs`, and returns its outputs.
  absl::StatusOr<Values> Inline(const Graph& body, std::span<const ValueId> inputs) {
    return inline_graph_(body, inputs);
  }

  ValueId AddConstant(ConstantPtr constant);
  ValueId Scalar(DType dtype, double number);

  // Each of these three returns `value` itself if the op would change nothing.
  ValueId Reshape(ValueId value, Shape shape);
  ValueId Transpose(ValueId value, Ints permutation);
  ValueId Cast(ValueId value, DType dtype);

  // Casts `wide` to `half`, float16 or bfloat16. Unlike with Cast, nodes that are computed in
  // float32 go on reading `wide` itself (see float16.h).
  ValueId Narrow(ValueId wide, DType half = DType::kFloat16);

  // The float32 value that `value` was narrowed from, or an invalid id.
  ValueId Unrounded(ValueId value) const { return value ? partial_.info[value].unrounded : value; }

  // A sequence is a list of tensors that exists only while the graph is being bound.
  ValueId AddSequence(Values items);
  bool IsSequence(ValueId value) const { return value && partial_.info[value].items; }
  const Values& Items(ValueId sequence) const { return *partial_.info[sequence].items; }

  // Returns a copy, because adding a node may move the graph's values.
  TensorType type(ValueId value) const {
    return value ? partial_.graph.values[value].type : TensorType();
  }

  // Whether the node that is being bound runs on the CPU, which computes half precision in float32.
  bool in_float32() const { return partial_.current.in_float32; }

  // The number of nodes that the graph has so far.
  int64_t node_count() const { return partial_.graph.nodes.size(); }

  // Whether `value` depends on constants alone.
  bool IsKnown(ValueId value) const { return partial_.IsKnown(value); }

  // Returns the elements of `value`. If it is not known this fails, and the source node moves to
  // the deferred graph. It is bound again during the run, after SupplyShapeInputs has been given
  // the values of the failed reads, in order.
  absl::StatusOr<Literal> Read(ValueId value);
  void SupplyShapeInputs(std::span<const ValueId> values);

  // Returns `count`, one integer that is about to be read, and records that it is at most `most`.
  ValueId AtMost(ValueId count, int64_t most);

  // Returns `value`. If the source node is deferred, its second binding gets the value of the first
  // through SupplyKept, so that the work is done once.
  ValueId Keep(ValueId value);
  void SupplyKept(std::span<const ValueId> values);

  // The number in `value`, if that is known and has one element.
  std::optional<double> NumberIn(ValueId value);

  // A copy of the node that makes `value`, if it is pinned to no device, and its op is named `op`.
  std::optional<Node> Producer(ValueId value) const;
  std::optional<Node> Producer(ValueId value, std::string_view op) const;

  // Like Producer, but only if `value` has at most one reader in the source graph.
  std::optional<Node> SoleProducer(ValueId value, std::string_view op) const;

 private:
  friend class Outliner;

  PartialGraph& partial_;
  ValueReader& reader_;
  NodeBinder& binder_;
  InlineGraph inline_graph_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_BUILDER_H_
