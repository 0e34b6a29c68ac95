// Makes a bound graph, node by node: every value gets its type as it is added.
#ifndef MEMFIT_GRAPH_SPECIALIZE_BUILDER_H_
#define MEMFIT_GRAPH_SPECIALIZE_BUILDER_H_

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/evaluator.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/deferred_graph.h"

namespace memfit {

// The most nodes that a graph may come to, with its functions inlined and its loops unrolled.
inline constexpr int kMaxNodes = 4'000'000;

struct Bound {
  Graph graph;
  std::optional<DeferredGraph>
      deferred_graph;             // If some shapes depend on data. `graph` is then the head.
  bool widens_constants = false;  // Whether float16 constants are computed on in float32.
};

class Builder {
 public:
  struct Options {
    EvaluateNode evaluate;
    std::function<bool(const Op&)> has_kernel;  // Other ops are expanded, if they can be.
    // Whether float16 nodes are computed in float32, and rounded only where the graph casts or
    // returns a value. Nodes that are pinned to the CPU always are.
    bool in_float32 = false;
    std::function<bool(const Op&)> widens;  // Whether that holds for an op that only selects too.
    bool recognize = false;                 // Whether ops may replace their patterns.
    Bindings bindings;                      // For the declared types.
  };

  explicit Builder(Options options);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // Binds the valid graph `source` to inputs of the given types. What no output needs is dropped.
  absl::StatusOr<Bound> Bind(const Graph& source, std::span<const TensorType> inputs) &&;

  // The rest is for the ops' `expand` and `recognize`.

  // Adds the nodes of the valid graph `body`, reading `inputs`, and returns its outputs.
  absl::StatusOr<Values> Inline(const Graph& body, std::span<const ValueId> inputs);

  // Adds a node. After an error these return none, and the hook's caller reports that error.
  ValueId Emit(std::string_view op, Values inputs, Attributes attributes = {});
  Values EmitMany(std::string_view op, Values inputs, Attributes attributes, int outputs);

  const absl::Status& status() const { return emit_status_; }

  // Adds a changed copy of an earlier node, under that node's name.
  ValueId Reissue(Node node);

  ValueId AddConstant(ConstantPtr constant);
  ValueId Scalar(DType dtype, double number);
  ValueId Reshape(ValueId value, Shape shape);
  ValueId Transpose(ValueId value, Ints permutation);
  ValueId Cast(ValueId value, DType dtype);

  // By value, because adding a node moves the graph's own.
  TensorType type(ValueId value) const { return value ? graph_.values[value].type : TensorType(); }

  // Whether the value depends on constants alone.
  bool IsKnown(ValueId value) const { return value && facts_[value].known; }

  // For a value that is not known this fails, and the node at hand goes to the remainder. There it
  // is bound again, after Answer has been given the values of those reads, in order.
  absl::StatusOr<Literal> Read(ValueId value);
  void Answer(std::span<const ValueId> answers);

  ValueId AddSequence(Values items);
  const Values& Items(ValueId sequence) const { return *facts_[sequence].items; }

  // The number in a known value of one element.
  std::optional<double> NumberIn(ValueId value);

  // A copy of the node that makes `value`, if that is an `op`.
  std::optional<Node> Producer(ValueId value, std::string_view op) const;

  // The same, if `value` also has just one reader.
  std::optional<Node> SoleProducer(ValueId value, std::string_view op) const;

 private:
  struct Facts {
    bool known = false;
    NodeId producer;
    int readers = 0;  // In the source graph.
    bool deferred = false;
    std::shared_ptr<const Values> items;  // Of a sequence.
    ValueId unrounded;  // Of a float16 value: the float32 one that it was rounded from.
    ValueId widened;    // Of any other float16 value: its float32 copy, once one is needed.
  };

  struct Twin {
    const Op* op;
    Attributes attributes;
    Values inputs, results;
  };

  ValueId AddValue(Value value, Facts facts);
  ValueId AddKnown(Value value);
  bool HasOneSpace() const { return graph_.spaces.size() == 1; }
  // Adds a copy of `like` that reads `inputs`, unless it has a twin.
  absl::StatusOr<Values> AddOnce(const Node& like, Values inputs, Types opaque_types = {});
  absl::Status InlineNode(const Graph& body, const Node& source, IdVector<ValueId, ValueId>& map);
  absl::StatusOr<Values> AddNode(Node node, Types opaque_types);
  void Defer(const Graph& body, Node node, IdVector<ValueId, ValueId>& map);
  absl::Status CountWork(int64_t nodes);
  absl::Status CheckSequences(const Node& node) const;
  absl::Status ReadParameters(Node& node);
  absl::StatusOr<Values> Rewrite(const Node& node, const Types& types);
  absl::Status Adopt(const Value& source, ValueId value, ValueId first_new);

  bool ShouldWiden(const Node& node, bool expands) const;
  Values Widen(const Node& node, const Types& types);
  ValueId Widened(ValueId value, int views);
  ValueId Narrowed(ValueId wide);
  ValueId HandOver(ValueId value);

  Options options_;
  Graph graph_;
  Evaluator evaluator_;
  IdVector<ValueId, Facts> facts_;
  std::vector<const Op*> recognizers_;
  // Equal constants, and equal nodes that read only constants, are kept once.
  absl::flat_hash_map<std::string, ValueId> constants_;
  absl::flat_hash_map<size_t, Twin> known_nodes_;  // By their hashes.
  std::string stem_;  // The name of the source node at hand, which helper values borrow.
  std::string node_name_;
  bool in_float32_ = options_.in_float32;  // For the source node at hand.
  bool widens_constants_ = false;
  int64_t work_ = 0;
  const Graph* source_ = nullptr;
  Values questions_, answers_;  // Of the source node at hand. The next answer is the last.
  std::vector<Deferred> deferred_;
  absl::Status emit_status_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_BUILDER_H_
