#include "memfit/graph/specialize/node_binder.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/specialize/builder.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

constexpr int64_t kMaxParameterElements = 1 << 20;
// The nodes that a pattern emits are matched in turn. This bounds that recursion along a chain.
constexpr int kMaxPatternDepth = 16;

// Converts the value of a parameter input to an attribute of the same kind as `example`.
absl::StatusOr<Attribute> ToAttribute(const Literal& literal, const Attribute& example) {
  if (literal.type().elements() > kMaxParameterElements) {
    return Invalid("it is ", ToString(literal.type()), ", above the limit of ",
                   kMaxParameterElements, " elements");
  }
  if (std::holds_alternative<Floats>(example)) return literal.As<float>();
  if (std::holds_alternative<ConstantPtr>(example)) {
    return CopyToConstant(literal.type(), literal.bytes());
  }
  if (IsFloat(literal.type().dtype)) return Invalid("it must hold integers");
  const std::vector<int64_t> numbers = literal.As<int64_t>();
  if (std::holds_alternative<Ints>(example)) return Ints(numbers.begin(), numbers.end());
  if (numbers.size() != 1) return Invalid("it must be one number, not ", ToString(literal.type()));
  return numbers[0];
}

}  // namespace

NodeBinder::NodeBinder(const SpecializeOptions& options, PartialGraph& partial, Builder& builder)
    : options_(options),
      partial_(partial),
      builder_(builder),
      cse_(partial),
      widener_(options, partial, builder) {
  for (const Op& op : AllOps()) {
    // There is no point in recognising an op that would be expanded again.
    if (options_.recognize && op.recognize != nullptr &&
        (op.expand == nullptr || options_.has_kernel(op)))
      recognizers_.push_back(&op);
  }
}

absl::StatusOr<Values> NodeBinder::Add(Node node, Types opaque_types) {
  MEMFIT_RETURN_IF_ERROR(partial_.growth.Add(
      SizeInNodes(node) +
      node.outputs.size() * (partial_.current.base_name.size() / kBytesPerNode)));
  MEMFIT_RETURN_IF_ERROR(CheckSignature(node));
  if (node.op == &CopyOp() && partial_.info[node.inputs[0]].items) return node.inputs;
  MEMFIT_RETURN_IF_ERROR(CheckSequences(node));
  MEMFIT_RETURN_IF_ERROR(ReadParameters(node));
  MEMFIT_ASSIGN_OR_RETURN(Types types, InferTypes(partial_.graph, node));
  if (node.op->add_defaults != nullptr) node.op->add_defaults(builder_, node);
  MEMFIT_ASSIGN_OR_RETURN(Values rewritten, Rewrite(node, types));
  if (!rewritten.empty()) return rewritten;
  if (node.op == &OpaqueOp()) types = std::move(opaque_types);
  return Append(std::move(node), std::move(types));
}

absl::StatusOr<Values> NodeBinder::AddOrReuse(const Node& like, Values inputs, Types opaque_types) {
  const auto add = [&](Values reads) {
    return Add({like.name, like.op, like.attributes, std::move(reads), like.outputs,
                like.workspaces, like.stream, like.device},
               std::move(opaque_types));
  };
  if (!cse_.AppliesTo(inputs)) return add(std::move(inputs));
  if (const Values* earlier = cse_.Find(like, inputs)) {
    MEMFIT_RETURN_IF_ERROR(partial_.growth.Add(1 + (inputs.size() + earlier->size()) / 16));
    return *earlier;
  }
  MEMFIT_ASSIGN_OR_RETURN(Values results, add(inputs));
  if (partial_.AreKnown(results)) cse_.Record(like, std::move(inputs), results);
  return results;
}

absl::Status NodeBinder::CheckSequences(const Node& node) const {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i]) continue;
    const bool sequence = partial_.info[node.inputs[i]].items != nullptr;
    const TypeSet types = node.op->InputAt(i).types;
    if (sequence ? (types & kSequences) != 0 : types != kSequences) continue;
    return Invalid("the input '", partial_.graph.values[node.inputs[i]].name, "' must ",
                   sequence ? "not " : "", "be a sequence");
  }
  return absl::OkStatus();
}

// Moves each parameter input (see InputSpec) into its attribute. It carries on after a failed read,
// so that a deferred node requests all its shape inputs at once.
absl::Status NodeBinder::ReadParameters(Node& node) {
  const auto read = [&](ValueId& input, const AttributeSpec& spec) {
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, builder_.Read(std::exchange(input, {})));
    MEMFIT_ASSIGN_OR_RETURN(Attribute attribute, ToAttribute(literal, spec.value));
    node.attributes.Set(spec.name, std::move(attribute));
    return partial_.growth.Add(literal.type().elements() * int64_t{sizeof(int64_t)} /
                               kBytesPerNode);
  };
  absl::Status status;
  for (size_t i = 0; i < std::min(node.inputs.size(), node.op->inputs.size()); ++i) {
    const AttributeSpec* spec = node.op->FindAttribute(node.op->inputs[i].name);
    if (node.op->inputs[i].may_vary && !partial_.IsKnown(node.inputs[i])) continue;
    if (spec != nullptr && node.inputs[i])
      status.Update(At(read(node.inputs[i], *spec), "the input '", spec->name, "'"));
  }
  return status;
}

// Returns the values that replace `node`, or an empty list if it stays as it is.
absl::StatusOr<Values> NodeBinder::Rewrite(const Node& node, const Types& types) {
  absl::StatusOr<Values> values = Values();
  const Op& own = *node.op;
  // A view with several outputs is expanded, because tiling and patterns follow only one.
  const bool parts = own.view != nullptr && options_.recognize;
  const bool expands =
      own.expand != nullptr && (own.infer == nullptr || parts || !options_.has_kernel(own));
  if (widener_.ShouldWiden(node, expands)) {
    values = widener_.Widen(node, types);
  } else if (expands) {
    values = own.expand(builder_, node);
  } else if (node.outputs.size() == 1 && pattern_depth_ < kMaxPatternDepth) {
    ++pattern_depth_;
    for (const Op* op : recognizers_) {
      const ValueId value = op->recognize(builder_, node);
      // A one-element constant of higher rank adds axes, which the replacement would lack.
      if (!value || builder_.type(value) != types[0]) continue;
      values->push_back(value);
      break;
    }
    --pattern_depth_;
  }
  MEMFIT_RETURN_IF_ERROR(builder_.status());
  return values;
}

Values NodeBinder::Append(Node node, Types types) {
  Graph& graph = partial_.graph;
  subsequences_.Assign(partial_.current, node);
  const bool opaque = node.op == &OpaqueOp();
  const bool known = node.op->IsFoldable() && partial_.AreKnown(node.inputs);
  for (size_t i = 0; i < types.size(); ++i) {
    Value value{.name = absl::StrCat(partial_.current.base_name, "/", node.op->name),
                .type = std::move(types[i])};
    if (opaque) value.declared = Declare(value.type);
    node.outputs[i] = partial_.AddValue(std::move(value), {known, NodeId(graph.nodes.size())});
  }
  return graph.nodes[graph.nodes.Add(std::move(node))].outputs;
}

}  // namespace memfit
